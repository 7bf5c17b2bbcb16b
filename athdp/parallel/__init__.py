"""Sampling on several threads, and the changes that threads, Ray and devices exchange."""
