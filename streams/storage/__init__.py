"""The files that a model is kept in."""
