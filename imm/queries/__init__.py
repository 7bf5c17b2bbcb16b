"""Asking a model: scores, predictions, suggestions, search and generated text."""
