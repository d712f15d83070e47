"""An index's records in a Chroma collection, within the default quotas of hosted Chroma."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count, takewhile
from typing import Any, TypeVar

import numpy as np
from chromadb.api import ClientAPI
from chromadb.api.models.Collection import Collection
from chromadb.config import Settings as ClientSettings
from chromadb.errors import NotFoundError

from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.entry import Entry
from p3fusion.index.errors import NoIndex, StoreMissing, StoreUnavailable
from p3fusion.index.storage.manifest import FORMAT_VERSION, Stamp, require_known_format
from p3fusion.index.storage.store import Record
from p3fusion.source import Chunk
from p3fusion_chroma.collection import create_collection
from p3fusion_chroma.companion import fetch_calibration, publish_calibration

_LABEL = "p3fusion_index"
_MANIFEST = "p3fusion_manifest"
_SUCCESSOR = ".p3fusion-next"
_FORMER = ".p3fusion-former"
# The most bytes in a value of a collection's metadata, and of a record's.
_LABEL_BYTES = 256
_FIELD_BYTES = 4_096
# Proxies refuse a request of over a megabyte. A number takes up to 24 bytes in JSON.
_REQUEST_BYTES = 900_000
_RECORDS_PER_READ = 1_000

T = TypeVar("T")


def client_settings(**values: Any) -> ClientSettings:
    """No telemetry, and nothing from the environment or a `.env`, which could name a server."""
    settings: ClientSettings = ClientSettings.model_construct(anonymized_telemetry=False, **values)
    return settings


class Records:
    """The collection `name`, for as long as nobody else writes to it, `page` records a request."""

    def __init__(self, client: ClientAPI, name: str, page: int) -> None:
        self._client = client
        self._name = name
        self._page = page
        self.found = self._find(name)

    def or_former(self) -> "Records":
        """For a reader that holds no lock, and may come between the two renames of `promote`."""
        self.found = self.found or self._find(self._name + _FORMER) or self._find(self._name)
        return self

    def stamp(self) -> Stamp:
        metadata = self._open.metadata
        generation, _, label = metadata[_LABEL].partition(" ")
        require_known_format(json.loads(label)["format"])
        # In format 1 the label is the whole manifest.
        return Stamp.loads(f"{generation} {_joined(metadata, _MANIFEST) or label}")

    def shortfall(self) -> int:
        """How many records fewer it holds than when it was stamped."""
        label = json.loads(self._open.metadata[_LABEL].partition(" ")[2])
        return int(label.get("records", self.count) - self.count)

    @cached_property
    def count(self) -> int:
        return self._open.count()

    def uids(self) -> set[str]:
        found: list[str] = []
        while page := self._open.get(include=[], limit=self._page, offset=len(found))["ids"]:
            found += page
        return set(found)

    def records(self, uids: Sequence[str]) -> Iterator[Record]:
        if calibration := self.stamp().manifest.settings.calibration:
            fetch_calibration(self._client, self._name, calibration)
        for page in _pages(uids, min(self._page, _RECORDS_PER_READ)):
            got: Any = self._open.get(page, include=["documents", "metadatas", "embeddings"])
            columns = (got[key] for key in ("ids", "documents", "metadatas", "embeddings"))
            for uid, text, fields, vector in zip(*columns, strict=True):
                entry = _entry(text or "", fields or {})
                if entry and entry.uid == uid:
                    yield Record(entry, np.asarray(vector, np.float32))

    def nearest(
        self, vector: Vectors, limit: int, paths: Sequence[str], fingerprint: str
    ) -> dict[str, float]:
        if self.stamp().manifest.settings.fingerprint != fingerprint or self.shortfall() > 0:
            raise StoreUnavailable(f'The collection "{self._name}" differs from the catalogue.')
        cosines: dict[str, float] = {}
        for page in _pages(paths, self._page) if paths else [[]]:
            where: Any = {"path": {"$in": page}} if page else None
            got: Any = self._open.query(vector, n_results=limit, where=where, include=["distances"])
            cosines.update(zip(got["ids"][0], (1 - d for d in got["distances"][0]), strict=True))
        return cosines

    def write(self, added: Sequence[Record], removed: Sequence[str], stamp: Stamp) -> None:
        vars(self).pop("count", None)
        for uids in _pages(removed, self._page):
            self._open.delete(uids)
        for page in _pages(added, self._page):
            self._add(page)
        theirs = {k: v for k, v in self._open.metadata.items() if not k.startswith(_MANIFEST)}
        self._open.modify(metadata=theirs | _labelled(stamp, self.count))
        vars(self).pop("count")

    def start_successor(self, stamp: Stamp) -> None:
        self.drop_successor()
        settings = stamp.manifest.settings
        publish_calibration(self._client, self._name, settings.calibration)
        create_collection(self._client, self._name + _SUCCESSOR, settings, _labelled(stamp, 0))

    def successor(self, stamp: Stamp) -> "Records":
        successor = Records(self._client, self._name + _SUCCESSOR, self._page)
        if successor.found is None or successor.stamp().generation != stamp.generation:
            raise P3Error(f'another machine is filling the collection "{self._name}" too.')
        return successor

    def promote(self, successor: "Records") -> None:
        # Renaming is instant and dropping is not, and a server's other readers hold no lock.
        if self.found:
            self._drop(_FORMER)
            self.found.modify(name=self._name + _FORMER)
        successor._open.modify(name=self._name)
        self.found = successor.found
        vars(self).pop("count", None)
        self._drop(_FORMER)

    def drop_successor(self) -> None:
        self._drop(_SUCCESSOR)

    def _drop(self, suffix: str) -> None:
        if self._find(self._name + suffix):
            with suppress(NotFoundError):  # a request may have been sent twice
                self._client.delete_collection(self._name + suffix)

    def _add(self, records: Sequence[Record]) -> None:
        texts = [record.entry.chunk.text for record in records]
        fields: Any = [_metadata(record.entry) for record in records]
        vectors = np.stack([record.vector for record in records])
        size = len(json.dumps([texts, fields])) + 24 * vectors.size + 40 * len(records)
        if self._client.get_settings().chroma_server_host and size > _REQUEST_BYTES and texts[1:]:
            for half in _pages(records, (len(records) + 1) // 2):
                self._add(half)
        else:
            self._open.upsert([record.entry.uid for record in records], vectors, fields, texts)

    @property
    def _open(self) -> Collection:
        if self.found is None:
            indexes = [c.name for c in self._client.list_collections(100) if _is_ours(c)]
            others = [name for name in indexes if not name.endswith((_SUCCESSOR, _FORMER))]
            raise StoreMissing(f'The collection "{self._name}" is missing.', others)
        return self.found

    def _find(self, name: str) -> Collection | None:
        try:
            found = self._client.get_collection(name, embedding_function=None)
        except NotFoundError:
            return None
        if not _is_ours(found):
            raise NoIndex(
                f'the collection "{name}" was not made by `p3fusion ingest`, so it is left '
                "alone.\nChoose another name with --collection."
            )
        return found


def _is_ours(collection: Collection) -> bool:
    return _LABEL in (collection.metadata or {})


def _labelled(stamp: Stamp, records: int) -> dict[str, str]:
    """A label that any release can read the format from, and the manifest beside it."""
    label = json.dumps({"format": FORMAT_VERSION, "records": records})
    manifest = _split(_MANIFEST, stamp.manifest.dumps(), _LABEL_BYTES)
    return {_LABEL: f"{stamp.generation} {label}"} | manifest


def _metadata(entry: Entry) -> dict[str, str | int]:
    chunk = entry.chunk
    fields: dict[str, str | int] = {"start_line": chunk.start_line, "end_line": chunk.end_line}
    fields |= {"cell": chunk.cell} if chunk.cell else {}
    texts = {"path": entry.path, "language": chunk.language, "symbol": chunk.symbol}
    texts |= {"defines": "\n".join(chunk.defines)} if chunk.defines else {}
    for key, text in texts.items():
        fields.update(_split(key, text, _FIELD_BYTES))
    return fields


def _entry(text: str, fields: Mapping[str, Any]) -> Entry | None:
    """None for a record that another program put there."""
    try:
        lines = fields["start_line"], fields["end_line"]
        defines = tuple(_joined(fields, "defines").split("\n")) if "defines" in fields else ()
        about = fields["language"], _joined(fields, "symbol")
        return Entry(
            _joined(fields, "path"), Chunk(*lines, *about, text, defines, fields.get("cell"))
        )
    except KeyError:
        return None


def _split(key: str, text: str, size: int) -> dict[str, str]:
    """A text of over `size` bytes goes on under `key_2`, `key_3` and so forth."""
    step = size if text.isascii() else size // 4
    pieces = [text[at : at + step] for at in range(0, len(text), step)] or [""]
    return dict(zip(_keys(key), pieces, strict=False))


def _joined(fields: Mapping[str, Any], key: str) -> str:
    return "".join(str(fields[each]) for each in takewhile(fields.__contains__, _keys(key)))


def _keys(key: str) -> Iterator[str]:
    return (f"{key}_{n}" if n > 1 else key for n in count(1))


def _pages(items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
