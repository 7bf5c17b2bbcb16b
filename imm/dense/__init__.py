"""Whole distributions over the vocabulary. All that needs torch is here."""
