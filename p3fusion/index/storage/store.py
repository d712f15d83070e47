"""What an index needs of a vector store."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from p3fusion.fusion.vectors import Vectors
from p3fusion.index.entry import Entry
from p3fusion.index.storage.directory import IndexDirectory
from p3fusion.index.storage.manifest import Stamp

# As the last write left it; perhaps with other records; perhaps not even safe to load.
Condition = Literal["intact", "changed", "doubtful"]


@dataclass(frozen=True)
class Record:
    """An entry and its fused vector."""

    entry: Entry
    vector: Vectors


class VectorStore(Protocol):
    """A collection of one vector space. Only the holder of the writer's lock changes it.

    It fails with `StoreUnavailable` or its subclasses, and refuses another program's collection.
    """

    @property
    def directory(self) -> IndexDirectory:
        """Where the collection is, and where the index keeps its own files."""

    def condition(self) -> Condition: ...

    def stamp(self, *, quick: bool = False) -> Stamp:
        """The collection's label. If `quick`, it fails rather than wait."""

    def nearest(
        self, vector: Vectors, limit: int, paths: Sequence[str], fingerprint: str
    ) -> dict[str, float]:
        """Up to `limit` cosines by id, within any `paths`. It neither waits nor mixes spaces."""

    def uids(self) -> set[str]: ...

    def records(self, uids: Sequence[str]) -> Iterator[Record]:
        """Those that exist and match their ids. Their artifacts come to this machine too."""

    def write(self, added: Sequence[Record], removed: Sequence[str], stamp: Stamp) -> None: ...

    def refill(self, batches: Iterable[Sequence[Record]], stamp: Stamp) -> None:
        """Fill a new collection, which takes the place of the old one only once it is full."""

    def erase(self) -> None:
        """Leave no trace of removed records, as far as the store's files can be reached."""

    def close(self) -> None: ...
