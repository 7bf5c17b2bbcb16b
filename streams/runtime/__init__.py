"""Threads, signals, torch devices and other services of the process."""
