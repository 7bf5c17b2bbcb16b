"""A few themes over the many topics, and the words that name both.

tally        sparse counts of pairs, and rankings within groups
corpus       a copy of the posts' tokens and topics
filler       the topics and words that say nothing of what a post is about
wording      the ranking of words, phrases, and whole words from pairs of characters
clustering   from the posts' TF-IDF rows to a mixture of multinomials
classifier   that mixture, for any text
themes       the public snapshot
"""
