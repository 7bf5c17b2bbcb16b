"""Telling authors apart by how and where they write. It is no part of the paper's model.

features         a post as a set of hashed features
feature_counts   which authors' posts have each feature
evidence         what those counts say about each candidate for a post
regression       what the evidence is worth: two regressions, and their Newton steps
classifier       `Style`, which owns the counts and the regressions, and trains them as posts arrive
"""
