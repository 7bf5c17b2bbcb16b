"""Changes to a model as plain data, and the files in which they wait for the next save."""
