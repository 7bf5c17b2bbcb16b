"""The paper's model and its Gibbs sampler."""
