"""Reading back the topics and posts that a model holds."""
