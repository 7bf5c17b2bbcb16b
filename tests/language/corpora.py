from pydoc_data.topics import topics

BOOK = [" ".join(part.split()) for text in topics.values() for part in text.split("\n\n")][:1500]
TEA = [
    "the kettle is on the stove",
    "the tea is in the pot",
    "the milk is in the jug",
    "pour the tea and pass the milk",
]
