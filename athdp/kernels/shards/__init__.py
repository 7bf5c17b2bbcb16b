"""Dividing one banquet among threads, and putting it together again."""
