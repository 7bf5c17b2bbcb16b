"""Tokenizers turn messages into batches for the kernels, and tokens back into messages."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from streams import checks
from streams.errors import BadType, BadValue, InputError, ModelFileError
from streams.events import Post
from streams.kernels.arrays import Array
from streams.kernels.batch import (
    AT_CHARACTERS,
    AT_SEPARATORS,
    AT_SPACES,
    SEPARATOR,
    Batch,
    batch_of_ids,
    batch_of_text,
)
from streams.runtime.extras import extra
from streams.storage.modelfile import shaped
from streams.text import offsets, words
from streams.text.content_words import content_words, with_stop_words
from streams.text.offsets import Span

Message: TypeAlias = str | bytes | Post | Sequence[str] | Sequence[int] | Array
Packed: TypeAlias = Any  # one checked message: bytes, or an array of ids

LONGEST_MESSAGE = 2**28  # bytes of text, or ids
MOST_IDS = 2**24


def to_utf8(text: str) -> bytes:
    return str.encode(text, "utf-8", "surrogatepass")  # JSON can hold half of a surrogate pair


def from_utf8(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


class Tokenizer(ABC):
    name: str
    size: int | None = None  # of a closed vocabulary
    keeps_gaps = False  # its packed text has the white space between the tokens, for a model to learn

    def encode(self, text: Message) -> list[Any]:
        """The tokens that the model makes of a text: strings, or integer ids."""
        return self.tokens(self.pack(text, "text"))

    def decode(self, tokens: Iterable[Any]) -> Any:
        """The text of these tokens, with the usual spacing. Ids that have no text come back as a list."""
        listed = tokens if isinstance(tokens, bytes) else list(checks.plural("tokens", tokens))
        return self.continuation("", self.tokens(self.pack(listed, "tokens")))

    def message(self, tokens: list[Any]) -> Any:
        """Like `decode`, for tokens that are checked, and without loss if they spell no text."""
        return self.continuation("", tokens)

    def locate(self, message: Message, tokens: list[Any], stretches: list[Span]) -> list[Span]:
        """Where stretches of a message's tokens lie: among its characters, if it is text."""
        text = text_of(message)
        return self._locate(text, tokens, stretches) if text and stretches else stretches

    def pack(self, message: Message, argument: str = "message") -> Packed:
        """Check a message and make it ready for `batch`. Errors call it `argument`."""
        if isinstance(message, Post):
            message = message.text
        if isinstance(message, str):
            _check_length(message, argument)
            packed = self._pack_text(message, argument)
        else:
            if type(message).__module__ == "torch":
                message = message.tolist()  # type: ignore[union-attr]
            if not isinstance(message, Sequence | np.ndarray) or getattr(message, "ndim", 1) != 1:
                kind = type(message).__name__
                raise BadType(f"{argument} must be a string, a sequence of tokens or a Post, not {kind}")
            _check_length(message, argument)
            packed = self._pack_tokens(message, argument)
        _check_length(packed, argument)
        return packed

    def tokens(self, packed: Packed) -> list[Any]:
        """A packed message's tokens, as strings or as ids."""
        if self.size:
            return list(packed.tolist())
        batch = self.batch([packed])
        return [from_utf8(batch.text[start:stop]) for start, stop in batch.tokens.tolist()]

    def export(self) -> dict[str, Any]:
        return {"name": self.name, "size": self.size}

    def _locate(self, text: str, tokens: list[Any], stretches: list[Span]) -> list[Span]:
        return offsets.joined(offsets.of_strings(text, tokens), stretches)

    @abstractmethod
    def batch(self, packed: Sequence[Packed]) -> Batch: ...

    @abstractmethod
    def continuation(self, prompt: Message, tokens: list[Any]) -> Any:
        """What to append to `prompt` so that these tokens follow it."""

    @abstractmethod
    def _pack_text(self, text: str, argument: str) -> Packed: ...

    @abstractmethod
    def _pack_tokens(self, tokens: Any, argument: str) -> Packed: ...


def _check_length(message: Any, argument: str) -> None:
    if len(message) > LONGEST_MESSAGE:
        raise BadValue(f"{argument} is longer than {LONGEST_MESSAGE:,} bytes; split it into several")


def text_of(message: Message) -> str:
    """The text of a message that was given as text, or else nothing."""
    text = message.text if isinstance(message, Post) else message
    return text if isinstance(text, str) else ""


class Whitespace(Tokenizer):
    """The tokens of `str.split`. Other tokenizers with an open vocabulary build on this one."""

    name = "whitespace"

    def batch(self, packed: Sequence[bytes]) -> Batch:
        return batch_of_text(packed)

    def continuation(self, prompt: Message, tokens: list[str]) -> str:
        text = text_of(prompt)
        return " ".join(["", *tokens] if text and not text[-1].isspace() else tokens)

    def _pack_text(self, text: str, argument: str) -> bytes:
        return AT_SPACES + to_utf8(text)

    def _pack_tokens(self, tokens: Any, argument: str) -> bytes:
        is_bytes, tokens = isinstance(tokens, bytes | bytearray), list(tokens)
        if is_bytes or not all(isinstance(token, str) for token in tokens):
            raise BadType(f"{argument} must be text or a sequence of strings, as tokens={self.name!r}")
        if not all(tokens):
            raise BadValue(f"{argument} holds an empty token")
        return AT_SEPARATORS + SEPARATOR.join(map(to_utf8, tokens))


class Words(Whitespace):
    """Words and punctuation marks of any script, with their case."""

    name = "words"
    keeps_gaps = True

    def continuation(self, prompt: Message, tokens: list[str]) -> str:
        return words.join(text_of(prompt), tokens)

    def _pack_text(self, text: str, argument: str) -> bytes:
        return AT_SPACES + to_utf8(words.marked(text))


class Content(Whitespace):
    """Lower-cased words of any script, without stop words."""

    name = "content"

    def __init__(self, stop_words: Sequence[str] = (), is_format_1: bool = False) -> None:
        self._rules = with_stop_words(stop_words), is_format_1

    def _pack_text(self, text: str, argument: str) -> bytes:
        return AT_SPACES + to_utf8(" ".join(content_words(text, *self._rules)))


class Characters(Whitespace):
    name = "chars"

    def continuation(self, prompt: Message, tokens: list[str]) -> str:
        return "".join(tokens)

    def _pack_text(self, text: str, argument: str) -> bytes:
        return AT_CHARACTERS + to_utf8(text)


class Integers(Tokenizer):
    """Ids from 0 to `size - 1`. Other tokenizers with a closed vocabulary build on this one."""

    name = "integers"
    size: int

    def __init__(self, size: int) -> None:
        self.size = checks.integer("tokens", size, 1, MOST_IDS)

    def batch(self, packed: Sequence[Array]) -> Batch:
        return batch_of_ids(packed)

    def continuation(self, prompt: Message, tokens: list[int]) -> Any:
        return tokens

    def _pack_text(self, text: str, argument: str) -> Array:
        if text:
            raise BadType(f"{argument} must be a sequence of integer ids, as tokens={self.size}")
        return np.empty(0, np.int32)

    def _pack_tokens(self, tokens: Any, argument: str) -> Array:
        # What is checked is a plain copy: a masked array, for one, hides values from `max`.
        if isinstance(tokens, bytes | bytearray):
            ids = np.frombuffer(bytes(tokens), np.uint8)
        elif isinstance(tokens, np.ndarray) and tokens.dtype.kind in "iu" and tokens.ndim == 1:
            ids = np.array(tokens)
        elif _are_integers(listed := list(tokens)):
            ids = np.array(listed)
        else:
            raise BadType(f"{argument} must hold integer ids only")
        if len(ids) and not 0 <= ids.min() <= ids.max() < self.size:
            raise BadValue(f"{argument} holds an id outside 0 to {self.size - 1}")
        return ids.astype(np.int32, copy=False)


def _are_integers(values: list[Any]) -> bool:
    kinds: set[type] = set(map(type, values))
    return all(kind not in (bool, np.timedelta64) and issubclass(kind, Integral) for kind in kinds)


class Bytes(Integers):
    """The bytes of UTF-8 text, or of anything."""

    name = "bytes"

    def __init__(self) -> None:
        super().__init__(256)

    def continuation(self, prompt: Message, tokens: list[int]) -> str | bytes:
        return bytes(tokens).decode(errors="replace") if isinstance(prompt, str | Post) else bytes(tokens)

    def message(self, tokens: list[int]) -> str | bytes:
        try:
            return from_utf8(bytes(tokens))
        except UnicodeDecodeError:
            return bytes(tokens)

    def _locate(self, text: str, tokens: list[int], stretches: list[Span]) -> list[Span]:
        return offsets.of_bytes(tokens, stretches)

    def _pack_text(self, text: str, argument: str) -> Array:
        return np.frombuffer(to_utf8(text), np.uint8)


class _Foreign:
    """A tokenizer of the caller's, with `encode` and `decode`."""

    name = "custom"
    inner: Any

    def continuation(self, prompt: Message, tokens: list[Any]) -> str:
        # Decoded alone, the tokens would lack the space that joins them to the prompt.
        before = list(self.inner.encode(text)) if (text := text_of(prompt)) else []
        whole, beginning = self._decoded(before + tokens), self._decoded(before)
        return whole[len(beginning) :] if whole.startswith(beginning) else self._decoded(tokens)

    def _locate(self, text: str, tokens: list[Any], stretches: list[Span]) -> list[Span]:
        return offsets.by_decoding(text, tokens, stretches, self._decoded)

    def _decoded(self, tokens: list[Any]) -> str:
        if not isinstance(text := self.inner.decode(tokens), str):
            raise BadType(f"tokens.decode must return a string, not {type(text).__name__}")
        return text


class ForeignStrings(_Foreign, Whitespace):
    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def _pack_text(self, text: str, argument: str) -> bytes:
        return self._pack_tokens(list(self.inner.encode(text)), f"what tokens.encode made of {argument}")


class ForeignIds(_Foreign, Integers):
    def __init__(self, inner: Any, size: int) -> None:
        super().__init__(size)
        self.inner = inner

    def _pack_text(self, text: str, argument: str) -> Array:
        return self._pack_tokens(self.inner.encode(text), f"what tokens.encode made of {argument}")


class _FastTokenizer:
    """A fast Hugging Face tokenizer that neither adds tokens nor leaves any out."""

    def __init__(self, definition: str) -> None:
        with extra("llm"):
            import tokenizers
        try:
            self.backend = tokenizers.Tokenizer.from_str(definition)
        except Exception as error:  # the library raises nothing more exact
            raise BadValue(f"the tokenizer's definition cannot be read ({error})") from None
        self.backend.no_padding()
        self.backend.no_truncation()

    def encoding(self, text: str) -> Any:
        whole = text.encode("utf-8", "replace").decode()  # it refuses half of a surrogate pair
        return self.backend.encode(whole, add_special_tokens=False)

    def encode(self, text: str) -> list[int]:
        return list(self.encoding(text).ids)

    def decode(self, ids: list[int]) -> str:
        return str(self.backend.decode(ids, skip_special_tokens=False))


class HuggingFace(ForeignIds):
    """A copy of a fast Hugging Face tokenizer, which model files hold as its JSON."""

    name = "huggingface"

    def __init__(self, definition: str) -> None:
        inner = _FastTokenizer(definition)
        super().__init__(inner, max(inner.backend.get_vocab().values(), default=-1) + 1)
        self._definition = inner.backend.to_str()

    def export(self) -> dict[str, Any]:
        return {**super().export(), "definition": self._definition}

    def _locate(self, text: str, tokens: list[int], stretches: list[Span]) -> list[Span]:
        if (encoding := self.inner.encoding(text)).ids != tokens:
            return super()._locate(text, tokens, stretches)
        return offsets.joined(encoding.offsets, stretches)


_BUILT_IN: dict[str, type[Tokenizer]] = {
    kind.name: kind for kind in (Words, Content, Whitespace, Characters, Bytes)
}


def make_tokenizer(tokens: Any) -> Tokenizer:
    """The tokenizer that a model's `tokens` argument stands for."""
    if isinstance(tokens, Tokenizer):
        return tokens
    if isinstance(tokens, Integral):
        return Integers(checks.integer("tokens", tokens))
    if isinstance(tokens, str) and tokens in _BUILT_IN:
        return _BUILT_IN[tokens]()
    if hasattr(tokens, "encode") and hasattr(tokens, "decode"):
        return _wrap(tokens)
    error = BadValue if isinstance(tokens, str) else BadType
    raise error(
        f"tokens must be one of {', '.join(map(repr, _BUILT_IN))}, a vocabulary size, "
        f"or an object with encode and decode, not {tokens!r}"
    )


def _wrap(inner: Any) -> Tokenizer:
    if hasattr(backend := getattr(inner, "backend_tokenizer", inner), "to_str"):
        return HuggingFace(backend.to_str())
    if not any(isinstance(token, Integral) for token in inner.encode("a b")):
        return ForeignStrings(inner)
    if hasattr(inner, "__len__"):
        return ForeignIds(inner, len(inner))
    if size := getattr(inner, "vocab_size", None) or getattr(inner, "n_vocab", None):
        return ForeignIds(inner, size() if callable(size) else size)
    raise BadType("tokens encodes text as integers, so it needs a vocab_size or a length")


def restore_tokenizer(saved: Any, tokens: Any) -> Tokenizer:
    """The tokenizer of a saved model; `tokens` is what the caller passed to `load`."""
    shaped(saved, {"name": str, "size": int | None}, "its tokenizer")
    if tokens is None:
        if saved["name"] == HuggingFace.name:
            return HuggingFace(shaped(saved.get("definition"), str, "its tokenizer"))
        if saved["name"] == _Foreign.name:
            raise ModelFileError("this model has a tokenizer of your own: pass it as load(path, tokens=...)")
        return make_tokenizer(saved["size"] if saved["name"] == Integers.name else saved["name"])
    try:
        tokenizer = make_tokenizer(tokens)
    except InputError as error:
        raise ModelFileError(str(error)) from None
    if tokenizer.export() != saved:
        raise ModelFileError(f"tokens does not match the model's tokenizer ({saved['name']})")
    return tokenizer
