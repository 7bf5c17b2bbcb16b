"""Counting who writes how, for attribution."""
