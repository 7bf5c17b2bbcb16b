"""Owning a model's state: its arrays, and the names behind their numbers."""
