"""Leaving only what a person wrote: no markup, no quotes of others, and no wraps of a page."""
