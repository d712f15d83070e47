"""An index's records in a Chroma collection."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from chromadb.api import ClientAPI
from chromadb.api.models.Collection import Collection
from chromadb.config import Settings as ClientSettings
from chromadb.errors import NotFoundError

from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.entry import Entry
from p3fusion.index.errors import StoreDamaged
from p3fusion.index.storage.manifest import Stamp
from p3fusion.index.storage.store import Record
from p3fusion.source import Chunk
from p3fusion_chroma.collection import create_collection
from p3fusion_chroma.companion import fetch_calibration, publish_calibration

_STAMP = "p3fusion_index"
_SUCCESSOR = ".p3fusion-next"
_FORMER = ".p3fusion-former"
# SQLite, under Chroma, binds at most 32,766 values in a statement.
_PAGE = 10_000
# The most that distributed Chroma takes or returns in one request.
SERVER_PAGE = 250
_RECORDS_PAGE = 1_000

T = TypeVar("T")


def client_settings() -> ClientSettings:
    """No telemetry, and nothing from a `.env` in the folder that is being searched."""
    return ClientSettings(anonymized_telemetry=False, _env_file=None)  # type: ignore[call-arg]


class Records:
    """The collection `name`, for as long as nobody else writes to it."""

    def __init__(self, client: ClientAPI, name: str, page: int = _PAGE) -> None:
        self._client = client
        self._name = name
        self._page = page
        self._found = self._find()
        self._count: int | None = None

    def stamp(self) -> Stamp | None:
        return Stamp.loads(self._found.metadata[_STAMP]) if self._found else None

    def create(self, stamp: Stamp) -> None:
        self.drop()
        settings = stamp.manifest.settings
        publish_calibration(self._client, self._name.removesuffix(_SUCCESSOR), settings.calibration)
        create_collection(self._client, self._name, settings, {_STAMP: stamp.dumps()})
        self._found = self._find()
        if self.stamp() != Stamp.loads(stamp.dumps()):
            raise P3Error(f'another machine has just made the collection "{self._name}".')

    def drop(self) -> None:
        self._count = None
        if self._found:
            self._client.delete_collection(self._name)
            self._found = None

    def restamp(self, stamp: Stamp) -> None:
        self._open.modify(metadata={**self._open.metadata, _STAMP: stamp.dumps()})

    def count(self) -> int:
        if self._count is None:
            self._count = self._open.count()
        return self._count

    def uids(self) -> set[str]:
        found: list[str] = []
        while page := self._open.get(include=[], limit=self._page, offset=len(found))["ids"]:
            found += page
        return set(found)

    def records(self, uids: Sequence[str]) -> Iterator[Record]:
        for page in _pages(uids, min(self._page, _RECORDS_PAGE)):
            got: Any = self._open.get(page, include=["documents", "metadatas", "embeddings"])
            columns = (got[key] for key in ("ids", "documents", "metadatas", "embeddings"))
            for uid, text, fields, vector in zip(*columns, strict=True):
                entry = _entry(text or "", fields or {})
                if entry and entry.uid == uid:
                    yield Record(entry, np.asarray(vector, np.float32))

    def add(self, records: Sequence[Record]) -> None:
        self._count = None
        for page in _pages(records, self._page):
            self._open.upsert(
                ids=[record.entry.uid for record in page],
                embeddings=np.stack([record.vector for record in page]),
                documents=[record.entry.chunk.text for record in page],
                metadatas=[_metadata(record.entry) for record in page],
            )

    def remove(self, uids: Sequence[str]) -> None:
        self._count = None
        for page in _pages(uids, self._page):
            self._open.delete(page)

    def nearest(
        self, vector: Vectors, limit: int, paths: Sequence[str], languages: Sequence[str]
    ) -> dict[str, float]:
        cosines: dict[str, float] = {}
        for page in _pages(paths, _PAGE) if paths else [[]]:
            got: Any = self._open.query(
                vector, n_results=limit, where=_where(page, languages), include=["distances"]
            )
            cosines.update(zip(got["ids"][0], (1 - d for d in got["distances"][0]), strict=True))
        return cosines

    def fetch_calibration(self, calibration: str) -> None:
        fetch_calibration(self._client, self._name, calibration)

    def successor(self) -> Records:
        return self._sibling(_SUCCESSOR)

    def promote_successor(self) -> None:
        # Renaming is instant and dropping is not, and a server's other readers hold no lock.
        successor, former = self.successor()._open, self._sibling(_FORMER)
        former.drop()
        if self._found:
            self._found.modify(name=former._name)
        successor.modify(name=self._name)
        self._found, self._count = successor, None
        self._sibling(_FORMER).drop()

    def _sibling(self, suffix: str) -> Records:
        return Records(self._client, self._name + suffix, self._page)

    @property
    def _open(self) -> Collection:
        if self._found is None:
            raise StoreDamaged(f'The collection "{self._name}" has vanished.')
        return self._found

    def _find(self) -> Collection | None:
        try:
            found = self._client.get_collection(self._name, embedding_function=None)
        except NotFoundError:
            return None
        if _STAMP not in (found.metadata or {}):
            raise P3Error(
                f'the collection "{self._name}" was not made by `p3fusion ingest`, so it is left '
                "alone.\nChoose another name with --collection."
            )
        return found


def _metadata(entry: Entry) -> dict[str, str | int]:
    chunk = entry.chunk
    fields: dict[str, str | int] = {
        "path": entry.path,
        "start_line": chunk.start_line,
        "end_line": chunk.end_line,
        "language": chunk.language,
        "symbol": chunk.symbol,
    }
    if chunk.defines:
        fields["defines"] = "\n".join(chunk.defines)
    if chunk.cell:
        fields["cell"] = chunk.cell
    return fields


def _entry(text: str, fields: dict[str, Any]) -> Entry | None:
    """None for a record that another program put there."""
    try:
        about = fields["start_line"], fields["end_line"], fields["language"], fields["symbol"]
        defines = tuple(fields["defines"].split("\n")) if "defines" in fields else ()
        return Entry(fields["path"], Chunk(*about, text, defines, fields.get("cell")))
    except KeyError:
        return None


def _where(paths: Sequence[str], languages: Sequence[str]) -> Any:
    wanted = {"path": paths, "language": languages}
    clauses = [{key: {"$in": list(values)}} for key, values in wanted.items() if values]
    return {"$and": clauses} if len(clauses) > 1 else next(iter(clauses), None)


def _pages(items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
