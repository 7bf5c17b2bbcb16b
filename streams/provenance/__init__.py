"""What a model remembers of its sources and of its deletes, all of it by content and none of it as text.

bookmarks    how far each file was read, so that a rerun need not parse it again
transcripts  the records that were read, in their order, as salted hashes
provenance   both of those and the forgotten ids, as one part of a model
"""
