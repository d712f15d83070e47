"""Chroma as an index's vector store, as far as that is alike in this process and on a server."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, Literal, TypeVar

import numpy as np

from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.errors import NoIndex, StoreMissing, StoreUnavailable
from p3fusion.index.storage.directory import IndexDirectory
from p3fusion.index.storage.manifest import Stamp
from p3fusion.index.storage.store import Condition, Record
from p3fusion_chroma.records import (
    LABEL,
    entry_of,
    fields_of,
    records_when_stamped,
    stamp_of,
    stamped,
)

T = TypeVar("T")
# A search gives up rather than wait.
Access = Literal["search", "read", "write"]

FORMER = ".p3fusion-former"
_SUCCESSOR = ".p3fusion-next"
_RECORDS_PER_READ = 300


class ChromaStore(ABC):
    """A `VectorStore` whose requests hold up to `page` records, in up to `request_bytes`."""

    page: int
    request_bytes: float

    def __init__(self, directory: IndexDirectory) -> None:
        self.directory = directory
        self._name = directory.name

    @abstractmethod
    def _client(self, access: Access) -> AbstractContextManager[Any]: ...

    def condition(self) -> Condition:
        with self._client("read") as client:
            live = self._live(client)
            if live.name != self._name:
                return "doubtful"
            return "intact" if live.count() == records_when_stamped(live.metadata) else "changed"

    def stamp(self, *, quick: bool = False) -> Stamp:
        with self._client("search" if quick else "read") as client:
            return stamp_of(self._live(client).metadata)

    def nearest(
        self, vector: Vectors, limit: int, paths: Sequence[str], fingerprint: str
    ) -> dict[str, float]:
        with self._client("search") as client:
            live, cosines, limit = self._live(client), dict[str, float](), min(limit, self.page)
            if stamp_of(live.metadata).manifest.settings.fingerprint != fingerprint:
                raise StoreUnavailable(f'The collection "{self._name}" has other vectors.')
            for page in _pages(paths, self.page) or [[]]:
                where = {"path": {"$in": page}} if page else None
                got = live.query(vector, n_results=limit, where=where, include=["distances"])
                found = zip(got["ids"][0], got["distances"][0], strict=True)
                cosines |= {uid: 1 - distance for uid, distance in found}
            return cosines

    def uids(self) -> set[str]:
        with self._client("read") as client:
            live, found = self._live(client), list[str]()
            while page := live.get(include=[], limit=self.page, offset=len(found))["ids"]:
                found += page
            return set(found)

    def records(self, uids: Sequence[str]) -> Iterator[Record]:
        with self._client("read") as client:
            from p3fusion_chroma.companion import fetch_artifacts

            live = self._live(client)
            fetch_artifacts(client, self._name, stamp_of(live.metadata).manifest.settings)
            for page in _pages(uids, _RECORDS_PER_READ):
                got = live.get(page, include=["documents", "metadatas", "embeddings"])
                columns = (got[key] for key in ("ids", "documents", "metadatas", "embeddings"))
                for uid, text, fields, vector in zip(*columns, strict=True):
                    if (entry := entry_of(text or "", fields or {})).uid == uid:
                        yield Record(entry, np.asarray(vector, np.float32))

    def write(self, added: Sequence[Record], removed: Sequence[str], stamp: Stamp) -> None:
        with self._client("write") as client:
            self._write(self._live(client), added, removed, stamp)

    def refill(self, batches: Iterable[Sequence[Record]], stamp: Stamp) -> None:
        settings = stamp.manifest.settings
        with self._client("write") as client:
            from p3fusion_chroma.collection import create_collection
            from p3fusion_chroma.companion import publish_artifacts

            if live := self._find(client):
                stamp_of(live.metadata)  # refuses a newer format
            self._drop(client, _SUCCESSOR)
            publish_artifacts(client, self._name, settings)
            create_collection(client, self._name + _SUCCESSOR, settings, stamped({}, stamp, 0))
        for batch in batches:
            with self._client("write") as client:
                self._write(self._successor(client, stamp), batch, [], stamp)
        with self._client("write") as client:
            successor = self._successor(client, stamp)
            # Renaming is instant and dropping is not, and a server's other readers hold no lock.
            if live := self._find(client):
                self._drop(client, FORMER)
                live.modify(name=self._name + FORMER)
            successor.modify(name=self._name)
            self._drop(client, FORMER)

    def erase(self) -> None:
        with self._client("write") as client:
            for left_by_a_kill in (_SUCCESSOR, FORMER):
                self._drop(client, left_by_a_kill)

    def _write(self, to: Any, added: Sequence[Record], gone: Sequence[str], stamp: Stamp) -> None:
        for uids in _pages(gone, self.page):
            to.delete(uids)
        pages = _pages(added, self.page)
        while pages:
            page = pages.pop(0)
            uids, texts = [r.entry.uid for r in page], [r.entry.chunk.text for r in page]
            fields, vectors = [fields_of(r.entry) for r in page], np.stack([r.vector for r in page])
            # A number takes up to 24 bytes in JSON.
            size = len(json.dumps([uids, texts, fields])) + 24 * vectors.size
            if size > self.request_bytes and page[1:]:
                pages += _pages(page, len(page) // 2)
            else:
                to.upsert(uids, vectors, fields, texts)
        to.modify(metadata=stamped(to.metadata, stamp, to.count()))

    def _live(self, client: Any) -> Any:
        if live := self._find(client):
            return live
        ours = [one.name for one in client.list_collections(100) if LABEL in (one.metadata or {})]
        others = [name for name in ours if not name.endswith((_SUCCESSOR, FORMER))]
        raise StoreMissing(f'The collection "{self._name}" is missing.', others)

    def _successor(self, client: Any, stamp: Stamp) -> Any:
        successor = self._find(client, _SUCCESSOR)
        if successor is None or stamp_of(successor.metadata).generation != stamp.generation:
            raise P3Error(f'another machine is filling the collection "{self._name}" too.')
        return successor

    def _find(self, client: Any, suffix: str = "") -> Any:
        with suppress(load_chroma().errors.NotFoundError):
            found = client.get_collection(self._name + suffix, embedding_function=None)
            if LABEL not in (found.metadata or {}):
                raise NoIndex(
                    f'the collection "{found.name}" was not made by `p3fusion ingest`, so it is '
                    "left alone.\nChoose another name with --collection."
                )
            return found

    def _drop(self, client: Any, suffix: str) -> None:
        with suppress(load_chroma().errors.NotFoundError):  # a request may have been sent twice
            if self._find(client, suffix):
                client.delete_collection(self._name + suffix)


def load_chroma() -> Any:
    """Importing it takes a second or more, so that is done late and while no lock is held."""
    if sqlite3.sqlite_version_info < (3, 35):
        raise StoreUnavailable(
            f"Chroma needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}.\n"
            "Use a Python with a newer one, as `uv python install` gives, or --keyword-only."
        )
    import chromadb

    return chromadb


def client_settings(**values: Any) -> Any:
    """No telemetry, and nothing from the environment or a `.env`, which could name a server."""
    return load_chroma().Settings.model_construct(anonymized_telemetry=False, **values)


def _pages(items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
