"""Putting messages into a model, and taking them out again."""
