"""Telling authors apart by how and where they write. It is no part of the paper's model.

features         a post as passages, and each as a set of hashed features
feature_counts   which authors' passages have each feature
evidence         what those counts say about each candidate for a passage
regression       what the evidence is worth: a regression over authors, and its Newton steps
strangers        whether a text is by none of them
classifier       `Style`, which owns the counts and the regressions, and practises as posts arrive
verdict          probabilities for a whole text, and for several posts by one writer
clues            which words of a text speak for an author
"""
