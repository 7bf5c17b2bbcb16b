"""Which messages a model holds, and what it remembers of its sources and deletes, though never as text.

ledger       the messages that are held, by id and by author
bookmarks    how far each file was read, so that a rerun need not parse it again
transcripts  the records that were read, in their order, as salted hashes
provenance   all those and the forgotten ids, as one part of a model
"""
