"""Dividing one tree among threads or Ray's workers."""
