"""A topic model in a model file."""
