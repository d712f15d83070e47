"""A chunk at its place in the tree."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from p3fusion.source import Chunk


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


@dataclass(frozen=True)
class Entry:
    """A chunk of the file at `path`, which is relative to the tree and written with `/`."""

    path: str
    chunk: Chunk

    @cached_property
    def content_hash(self) -> str:
        """The key of its vectors, shared by every copy of the same code."""
        return digest(self.chunk.embedded_text)

    @cached_property
    def uid(self) -> str:
        """Its id in the store. It covers every field, so a stored record never needs updating."""
        chunk = self.chunk
        place = [self.path, chunk.cell, chunk.start_line, chunk.end_line]
        return digest(json.dumps([*place, chunk.language, chunk.defines, self.content_hash]))

    def position(self) -> tuple[str, int, int]:
        return self.path, self.chunk.cell or 0, self.chunk.start_line


def entries_of(path: str, chunks: Iterable[Chunk]) -> list[Entry]:
    """A file's entries. The pieces of one long line can be alike in every field; one is kept."""
    return [Entry(path, chunk) for chunk in dict.fromkeys(chunks)]
