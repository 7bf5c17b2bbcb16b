"""The public methods that ask about authors."""

from collections.abc import Iterable
from typing import Any, Literal, overload

from athdp.forum.checked_post import all_checked, checked
from athdp.learning.front import TopicModel
from athdp.queries.answers import Answers
from athdp.queries.authorship import EVERYONE
from athdp.results import Attribution, Clue, Similarity
from streams import checks
from streams.text.tokenizers import Message


class AuthorQueries(TopicModel):
    _answers: Answers

    @overload
    def attribute(
        self, posts: Iterable[Message], k: int = 3, *, together: Literal[True], **options: Any
    ) -> list[Attribution]: ...

    @overload
    def attribute(
        self, posts: Iterable[Message], k: int = 3, *, together: Literal[False] = False, **options: Any
    ) -> list[list[Attribution]]: ...

    def attribute(  # type: ignore[misc]
        self,
        posts: Iterable[Message],
        k: int = 3,
        *,
        together: bool = False,
        rule: Literal["style", "topics", "paper"] | None = None,
        strangers: float | None = None,
        device: Any = None,
    ) -> list[list[Attribution]] | list[Attribution]:
        """The `k` likeliest authors of each post. Its `author` is ignored. This is evidence, not proof.

        Args:
            together: take the posts for one writer's, and return just one list of authors.
            rule: "style" reads how and where a post is written, and is the default unless `style=False`.
                "topics" and "paper" read its topics, in torch on `device`.
            strangers: the share of these posts that you expect from none of the known authors.
        """
        queries = list(all_checked(self._tokenizer, posts))
        with self._lock:
            authorship = self._answers.authorship
            if not checks.flag("together", together):
                return authorship.attribute(queries, k, rule, strangers, device)
            each = authorship.attribute(queries, EVERYONE, rule, strangers, device)
            return authorship.as_one(each, k, rule, strangers)

    def clues(self, post: Message, author: str | None = None, k: int = 5) -> list[Clue]:
        """The `k` words of a post that speak most for an author: by default, for the likeliest known one."""
        query = checked(self._tokenizer, post)
        with self._lock:
            return self._answers.authorship.clues(query, author, k)

    def similar_authors(
        self, name: str, k: int = 5, *, rule: Literal["topics", "style"] = "topics"
    ) -> list[Similarity]:
        """The `k` authors who are most like this one. Empty for an unknown author.

        Args:
            rule: "topics" compares what they write about. "style" looks for a second account of one writer.
        """
        with self._lock:
            return self._answers.authorship.similar_authors(name, k, rule)
