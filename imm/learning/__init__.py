"""Owning a model's state, and putting messages in and taking them out."""
