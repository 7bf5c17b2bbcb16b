"""ATHDP's compiled code: arrays in, numbers out.

banquet/   the paper's model and its Gibbs sampler
queries    what queries and model files read from the banquet
shards/    dividing a banquet among workers, and exchanging changes of counts
style/     the stylometric features behind attribution
"""
