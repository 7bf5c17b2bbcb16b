"""Learning on several threads, and the round that threads and Ray share."""
