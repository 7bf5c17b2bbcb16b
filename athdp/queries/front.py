"""The public methods that ask about authors."""

from collections.abc import Iterable
from typing import Any, Literal

from athdp.forum.checked_post import all_checked, checked
from athdp.learning.front import TopicModel
from athdp.queries.answers import Answers
from athdp.results import Attribution, Clue, Similarity
from streams.text.tokenizers import Message


class AuthorQueries(TopicModel):
    _answers: Answers

    def attribute(
        self,
        posts: Iterable[Message],
        k: int = 3,
        *,
        rule: Literal["style", "topics", "paper"] | None = None,
        strangers: float | None = None,
        device: Any = None,
    ) -> list[list[Attribution]]:
        """The `k` likeliest authors of each post. Its `author` is ignored. This is evidence, not proof.

        Args:
            rule: "style" reads how and where a post is written, and is the default unless `style=False`.
                "topics" and "paper" read its topics, in torch on `device`.
            strangers: the share of these posts that you expect from none of the known authors.
        """
        queries = list(all_checked(self._tokenizer, posts))
        with self._lock:
            return self._answers.authorship.attribute(queries, k, rule, strangers, device)

    def clues(self, post: Message, author: str | None = None, k: int = 5) -> list[Clue]:
        """The `k` words of a post that speak most for an author: by default, for the likeliest known one."""
        query = checked(self._tokenizer, post)
        with self._lock:
            return self._answers.authorship.clues(query, author, k)

    def similar_authors(self, name: str, k: int = 5) -> list[Similarity]:
        """The `k` authors whose mix of topics is most like this one's. Empty for an unknown author."""
        with self._lock:
            return self._answers.authorship.similar_authors(name, k)
