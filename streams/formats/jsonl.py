"""JSON Lines: an object a line."""

import json
from typing import Any

from streams.errors import BadValue
from streams.events import Event, Post
from streams.formats.fields.mapping import MappedFormat

_decode = json.JSONDecoder().decode
_encode = json.JSONEncoder(
    ensure_ascii=False,  # or bytes that were not text would pass for escapes
    default=lambda value: value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value),
).encode
_ONE_A_LINE = "JSON Lines has one object a line; --format json reads a document"


def json_line(value: Any) -> str:
    return _encode(value) + "\n"


def load_json(text: str) -> Any:
    try:
        return _decode(text.removeprefix("\ufeff"))  # files that were joined keep their byte-order marks
    except RecursionError:
        raise BadValue("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        hint = f" ({_ONE_A_LINE})" if text.strip() in ("[", "{") else ""
        raise BadValue(f"it is not JSON: {error.msg} at column {error.pos + 1}{hint}") from None
    except ValueError:  # from int(), which limits its digits
        raise BadValue("it has a number with too many digits") from None


class JsonLines(MappedFormat):
    name = "jsonl"

    def parse(self, record: str) -> Event | None:
        if record.isspace():
            return None
        value = load_json(record)
        if isinstance(value, dict):
            return self.mapper.event(value)
        if isinstance(value, str):
            return Post(value)
        raise BadValue(f"it is not a JSON object ({_ONE_A_LINE})")
