"""Putting posts in, taking them out, and Gibbs sweeps."""
