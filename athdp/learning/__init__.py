"""Putting posts in, taking them out, Gibbs sweeps, and splitting off new subjects."""
