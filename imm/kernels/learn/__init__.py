"""Learning and unlearning stretches of the history, a block of tokens at a time."""
