"""The public methods for learning, which whole and sharded models share."""

from collections.abc import Iterable

from athdp.forum.checked_post import Checked, checked
from athdp.settings import Settings
from streams.base.admission import Item
from streams.base.model import StreamModel
from streams.errors import BadValue
from streams.text.tokenizers import Content, Message


class TopicModel(StreamModel):
    """A subclass provides `_admission`."""

    _noun = "post"

    def learn(self, post: Message) -> str:
        """Learn a `Post` or bare text, and return its id, new if it had none. A known id is replaced."""
        item = self._checked(post, "post")
        with self._lock:
            return self._learn([item]).ids[0]

    def learn_many(self, posts: Iterable[Message]) -> None:
        """Learn posts in order, or with several workers or shards, a round of them at a time.

        A list is checked whole first, and if learning it fails, the model gets back the posts that it had.
        An iterator is learned as a series of such lists. After a failure, shards refuse all further calls.
        """
        self._learn_many(posts, self.workers)

    def _configure(self, settings: Settings, has_format_1_words: bool = False) -> None:
        self._settings = settings
        if isinstance(self._tokenizer, Content):
            self._tokenizer = Content(settings.stop_words, has_format_1_words)
        elif settings.stop_words:
            raise BadValue('stop_words needs tokens="content": leave them out of tokens of your own')

    def _checked(self, message: Message, argument: str) -> Item[Checked]:
        post = checked(self._tokenizer, message, argument)
        return post, post.id, post.author
