"""Drawing text: the default sampler, which writes drafts, and the paper's in `sample`."""
