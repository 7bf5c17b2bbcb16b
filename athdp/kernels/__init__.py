"""ATHDP's compiled code: arrays in, numbers out.

banquet/   the paper's model and its Gibbs sampler
queries    what queries and model files read from the banquet
bursts     the words that the latest posts use unusually often
themes     products with the sparse rows from which themes are fitted
shards/    dividing a banquet among workers, and exchanging changes of counts
style/     the stylometric features behind attribution
"""
