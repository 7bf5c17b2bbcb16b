"""Batched arithmetic over all topics. All that needs torch is here."""
