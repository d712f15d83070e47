"""Chroma as an index's vector store, as far as that is alike in this process and on a server."""

from __future__ import annotations

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal

from p3fusion.fusion.vectors import Vectors
from p3fusion.index.errors import StoreUnavailable
from p3fusion.index.storage.directory import IndexDirectory
from p3fusion.index.storage.manifest import Stamp
from p3fusion.index.storage.store import Condition, Record

if TYPE_CHECKING:
    from p3fusion_chroma.records import Records

# A search gives up rather than wait.
Access = Literal["search", "read", "write"]

_LEAST_SQLITE = (3, 35)


class ChromaStore(ABC):
    """A `VectorStore`. Chroma is imported only once it is opened."""

    def __init__(self, directory: IndexDirectory) -> None:
        self.directory = directory

    @abstractmethod
    def _open(self, access: Access) -> AbstractContextManager[Records]: ...

    def condition(self) -> Condition:
        with self._open("read") as records:
            return "changed" if records.shortfall() else "intact"

    def stamp(self, *, quick: bool = False) -> Stamp:
        with self._open("search" if quick else "read") as records:
            return records.stamp()

    def nearest(
        self, vector: Vectors, limit: int, paths: Sequence[str], fingerprint: str
    ) -> dict[str, float]:
        with self._open("search") as records:
            return records.nearest(vector, limit, paths, fingerprint)

    def uids(self) -> set[str]:
        with self._open("read") as records:
            return records.uids()

    def records(self, uids: Sequence[str]) -> Iterator[Record]:
        with self._open("read") as records:
            yield from records.records(uids)

    def write(self, added: Sequence[Record], removed: Sequence[str], stamp: Stamp) -> None:
        with self._open("write") as records:
            records.write(added, removed, stamp)

    def refill(self, batches: Iterable[Sequence[Record]], stamp: Stamp) -> None:
        with self._open("write") as live:
            if live.found:
                live.stamp()  # refuses a newer format
            live.start_successor(stamp)
        for batch in batches:
            with self._open("write") as live:
                live.successor(stamp).write(batch, [], stamp)
        with self._open("write") as live:
            live.promote(live.successor(stamp))

    def erase(self) -> None:
        with self._open("write") as live:
            live.drop_successor()  # a refill that was cut short leaves one


def load_records() -> type[Records]:
    """Import Chroma, which takes a second or more, so no lock should be held."""
    if sqlite3.sqlite_version_info < _LEAST_SQLITE:
        raise StoreUnavailable(
            f"Chroma needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}.\n"
            "Use a Python with a newer one, as `uv python install` gives, or --keyword-only."
        )
    from p3fusion_chroma.records import Records

    return Records
