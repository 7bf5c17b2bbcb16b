"""The next-word distribution in sparse form, and all that reads it: scores, top k and search."""
