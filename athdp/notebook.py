"""How the topic model looks in a notebook."""

from athdp.model import ATHDP
from streams.base.notebook import ROWS, card


def topic_model_card(model: ATHDP) -> str:
    with model.reading():
        stats, topics, sections = model.stats(), model.topics(8)[:ROWS], len(model.sections()) - 1
    sizes = {
        "topics": stats.topics,
        "posts": stats.messages,
        "authors": stats.authors,
        "sections": sections,
        "tokens": stats.tokens,
        "bytes": stats.bytes,
    }
    rows = [
        (topic.weight, [topic.id, " ".join(map(str, topic.words)), ", ".join(topic.authors[:3])])
        for topic in topics
    ]
    return card(model.kind, sizes, model.settings, ["share", "topic", "words", "authors"], rows)
