"""JSON Lines: an object a line."""

import json
from typing import Any

from streams.errors import BadValue
from streams.events import Event, Post
from streams.formats.base import Format
from streams.formats.mapping import Mapper

_decode = json.JSONDecoder().decode
_ONE_A_LINE = "JSON Lines has one object a line; `jq -c '.[]'` makes that of an array"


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


class JsonLines(Format):
    """Keeps nothing between lines but the mapper, which it may share with its caller."""

    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper

    def parse(self, record: str) -> Event | None:
        if record.isspace():
            return None
        value = load_json(record)
        if isinstance(value, dict):
            return self._mapper.event(value)
        if isinstance(value, str):
            return Post(value)
        raise BadValue(f"it is not a JSON object ({_ONE_A_LINE})")
