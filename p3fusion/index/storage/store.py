"""What an index needs of a vector store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from p3fusion.index.entry import Entry
from p3fusion.index.scope import Scope
from p3fusion.index.storage.manifest import Stamp


@dataclass(frozen=True)
class Record:
    """An entry and its fused vector."""

    entry: Entry
    vector: NDArray[np.float32]


class Collection(Protocol):
    """The records of one vector space. A collection of another program's raises on every use."""

    def stamp(self) -> Stamp | None:
        """Its label, or None if it does not exist."""

    def create(self, stamp: Stamp) -> None:
        """Start it empty, in place of what it held."""

    def restamp(self, stamp: Stamp) -> None: ...

    def count(self) -> int: ...

    def uids(self) -> set[str]: ...

    def records(self, uids: Sequence[str]) -> Iterator[Record]:
        """The records with these ids, leaving out any that is gone or no longer matches its id."""

    def add(self, records: Sequence[Record]) -> None: ...

    def remove(self, uids: Sequence[str]) -> None: ...

    def nearest(
        self,
        vector: NDArray[np.float32],
        limit: int,
        paths: Sequence[str],
        languages: Sequence[str],
    ) -> dict[str, float]:
        """Cosines by id, among the records in `paths` and in `languages`, where given."""

    def fetch_calibration(self, calibration: str) -> None:
        """Make the calibration that travels with the collection available on this machine."""

    def successor(self) -> Collection:
        """A second collection, which readers do not see before `promote_successor`."""

    def promote_successor(self) -> None: ...


class VectorStore(Protocol):
    """Where a collection lives. Its failures are `P3Error`s, and damage is `StoreDamaged`."""

    @property
    def address(self) -> str:
        """Its folder or URL, for messages."""

    @property
    def folder(self) -> Path | None:
        """Where its files are; None for a server, which other machines share."""

    def exists(self) -> bool:
        """False if there is certainly nothing to open."""

    def untouched(self) -> bool:
        """Whether it is known, without opening it, to be as we left it."""

    def suspect(self) -> bool:
        """While it is open: whether another program has changed the files with its vectors."""

    def open(self, *, write: bool = False) -> AbstractContextManager[Collection]:
        """The collection, for this thread alone. Others wait, so hold it briefly."""

    def discard(self) -> None:
        """Remove a damaged collection."""

    def close(self) -> None: ...


class Nearest(Protocol):
    """The dense search, as ranking sees it."""

    def nearest(self, vector: NDArray[np.float32], limit: int, scope: Scope) -> dict[int, float]:
        """Cosines by chunk id, best first. The scope applies before the limit."""
