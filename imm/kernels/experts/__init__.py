"""The experts that the default model mixes with the tree, and the gate that weighs them."""
