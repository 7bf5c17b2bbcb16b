"""Standard input, named pipes and open files: text that can be read only once."""

import io
import sys
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from streams.errors import SourceError
from streams.formats.binary import binary_kind, refusal
from streams.sources.chunk import Chunk
from streams.sources.files.containers import container_of_stream
from streams.sources.options import ReadOptions
from streams.sources.records import BLOCK, Records, decoded

STDIN = "stdin"


def stdin_chunks(options: ReadOptions) -> Iterator[Chunk]:
    # A thread that waits inside the buffered reader would keep the interpreter from exiting.
    buffered = getattr(sys.stdin, "buffer", sys.stdin)
    return stream_chunks(getattr(buffered, "raw", buffered), STDIN, options)


def pipe_chunks(path: str, options: ReadOptions) -> Iterator[Chunk]:
    with open(path, "rb", buffering=0) as pipe:
        yield from stream_chunks(pipe, path, options)


def stream_chunks(stream: IO[Any], name: str, options: ReadOptions) -> Iterator[Chunk]:
    reading = options.reading
    if isinstance(stream, io.TextIOBase):
        lines = iter(lambda: stream.readline(BLOCK).encode("utf-8", "surrogateescape"), b"")
        texts = decoded(lines, "utf-8-sig", name)
    else:
        read = getattr(stream, "read1", stream.read)  # returns what there is, without waiting for more
        head = read(BLOCK)
        if kind := binary_kind(head, name, reading.encoding):
            raise SourceError(f"{name}: {refusal(kind)}")
        texts = decoded(chain([head], iter(lambda: read(BLOCK), b"") if head else ()), reading.encoding, name)
    container = container_of_stream(texts, name, reading)
    format = container.format_for(name, reading, reading.mapper(name))
    for events in Records(name, format, options).read(container.texts()):
        if events:
            yield Chunk(events, name)
