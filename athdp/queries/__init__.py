"""Asking a forum. `answers` is the way in, and nothing here changes the forum."""
