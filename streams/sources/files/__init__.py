"""Files and folders: what they hold, how far each was read, and where a rotated log went."""
