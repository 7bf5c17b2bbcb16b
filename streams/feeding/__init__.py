"""From sources into models."""
