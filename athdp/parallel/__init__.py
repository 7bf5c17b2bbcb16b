"""Sampling on several workers, and the changes of counts that workers, Ray actors and devices exchange."""
