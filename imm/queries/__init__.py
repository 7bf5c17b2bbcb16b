"""Asking a model: scores, predictions, completions and generated text."""
