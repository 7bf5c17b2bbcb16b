"""A language model in files: its own format, and ARPA."""
