"""The sampler and its queries: arrays in, numbers out. Callers check whatever reaches them."""
