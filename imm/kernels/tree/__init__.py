"""The paper's model: a suffix tree of Pitman-Yor restaurants, and its Gibbs sampler."""
