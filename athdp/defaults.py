"""Defaults and limits that the commands' help shows, and so must have without loading a model."""

TITLE = "Forum topics"
MOST_THEMES = 200
THRESHOLD = 40.0  # nats
