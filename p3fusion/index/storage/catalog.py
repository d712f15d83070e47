"""The record of an index: one SQLite file with its files, chunks, keywords and vectors."""

from __future__ import annotations

import json
import os
import sqlite3
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from p3fusion.embedding import calibrations
from p3fusion.embedding.settings import Settings
from p3fusion.index.entry import Entry
from p3fusion.index.scope import Scope
from p3fusion.index.storage import keywords, schema
from p3fusion.index.storage.manifest import Manifest, Stamp, require_known_format
from p3fusion.index.storage.vectors import VectorCache
from p3fusion.source import Chunk, Skipped

_ENTRY = "id, path, start_line, end_line, language, symbol, text, defines, cell"
# Longer than any transaction, including the restoring of a large catalogue.
_BUSY_SECONDS = 600
# What the write-ahead log shrinks back to after a large transaction.
_IDLE_LOG_BYTES = 8_000_000
# Vectors are kept for this many trees' worth of code that has gone, such as other branches.
_SPARE_TREES = 2


class File(NamedTuple):
    """A path as last seen. An empty `signature` or `digest` is one that cannot be relied on."""

    path: str
    signature: str = ""
    digest: str = ""
    skipped: str | None = None


@dataclass(frozen=True)
class Coverage:
    """How many of the chunks the dense search covers, and whether every file has been read."""

    embedded: int
    chunks: int
    all_read: bool


class Catalog:
    """One connection to the catalogue, for one thread at a time."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self.db = sqlite3.connect(
            f"{path.as_uri()}?mode={'rwc' if create else 'rw'}",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        # Each thread's connection closes with that thread.
        weakref.finalize(self, self.db.close)
        self._file = path.stat()
        self.vectors = VectorCache(self.db)
        try:
            require_known_format(self._version())
            self.db.execute("PRAGMA synchronous = NORMAL")
            self.db.execute(f"PRAGMA journal_size_limit = {_IDLE_LOG_BYTES}")
            if create and not self._version():
                self.db.execute("PRAGMA journal_mode = WAL")
                with self.transaction():
                    schema.create(self.db)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.db.close()

    @staticmethod
    def delete(path: Path) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)

    def is_current(self) -> bool:
        """Whether the file at its path is still the one that is open."""
        return self.path.exists() and os.path.samestat(self._file, self.path.stat())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def get(self, key: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM meta WHERE key = ?", [key]).fetchone()
        return row[0] if row else default

    def set(self, **values: str | int | bytes | None) -> None:
        self.db.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", values.items())

    def is_blank(self) -> bool:
        return not self._version() or self.get("manifest") is None

    @property
    def manifest(self) -> Manifest:
        return Manifest.loads(self.get("manifest"))

    @property
    def stamp(self) -> Stamp | None:
        """The collection's stamp when the two last agreed; None if they never have."""
        stamp = self.get("stamp")
        return Stamp.loads(stamp) if stamp else None

    def adopt(self, manifest: Manifest) -> None:
        """Record `manifest` with its calibration, which a cleared cache must not take along."""
        name = manifest.settings.calibration
        own = calibrations.read(name) if name and not calibrations.is_shipped(name) else None
        self.set(manifest=manifest.dumps(), calibration=own)

    def recovered_settings(self) -> Settings:
        """The manifest's settings, with their calibration put back where embedders look for it."""
        if calibration := self.get("calibration"):
            calibrations.add(calibration)
        return self.manifest.settings

    def revision(self) -> str:
        """A token that is new whenever the chunks have changed."""
        return str(self.get("revision"))

    def files(self) -> dict[str, File]:
        return {row[0]: File(*row) for row in self.db.execute("SELECT * FROM files")}

    def file(self, path: str) -> File:
        row = self.db.execute("SELECT * FROM files WHERE path = ?", [path]).fetchone()
        return File(*row) if row else File(path)

    def skipped(self) -> list[Skipped]:
        rows = self.db.execute("SELECT path, skipped FROM files WHERE skipped IS NOT NULL")
        return [Skipped(*row) for row in rows]

    def note_file(self, file: File) -> None:
        self.db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", file)

    def remove_file(self, path: str) -> bool:
        self.db.execute("DELETE FROM files WHERE path = ?", [path])
        return self.replace_chunks(path, [])

    def replace_chunks(self, path: str, entries: Sequence[Entry], priority: int = 0) -> bool:
        """Give a file these chunks, and say if any is new or gone. The rest stay in the store."""
        ids = dict(self.db.execute("SELECT uid, id FROM chunks WHERE path = ?", [path]))
        gone = ids.keys() - {entry.uid for entry in entries}
        if not gone and len(ids) == len(entries):
            return False
        if ids:
            keywords.remove(self.db, path)
        self.db.executemany("DELETE FROM chunks WHERE uid = ?", [[uid] for uid in gone])
        for entry in entries:
            if entry.uid not in ids:
                ids[entry.uid] = self._insert(entry, priority)
        if entries:
            keywords.add(self.db, path, [(ids[entry.uid], entry.chunk) for entry in entries])
        self.set(revision=uuid.uuid4().hex)
        return True

    def entries(self, ids: Iterable[int]) -> dict[int, Entry]:
        """The entries that still exist, by id: a writer may be at work."""
        return self._select(f"id IN {schema.LIST}", schema.listed(ids))

    def entries_at(self, path: str) -> list[Entry]:
        return list(self._select("path = ?", path).values())

    def sample(self, limit: int | None = None) -> list[int]:
        """The ids of all chunks, or of `limit` of them spread evenly, in the tree's order."""
        rows = self.db.execute("SELECT id FROM chunks ORDER BY path, cell, start_line, uid")
        ids = [id_ for (id_,) in rows]
        if limit is None or limit >= len(ids):
            return ids
        return [ids[n * len(ids) // limit] for n in range(limit)]

    def waiting(self, ids: Iterable[int]) -> frozenset[int]:
        """Those of `ids` that the dense search cannot find yet."""
        rows = self.db.execute(
            f"SELECT id FROM chunks WHERE id IN {schema.LIST} AND NOT stored", [schema.listed(ids)]
        )
        return frozenset(id_ for (id_,) in rows)

    def ids(self, uids: Iterable[str]) -> dict[str, int]:
        query = f"SELECT uid, id FROM chunks WHERE uid IN {schema.LIST}"
        return dict(self.db.execute(query, [schema.listed(uids)]))

    def paths(self, scope: Scope) -> list[str]:
        """The files that have chunks in `scope`."""
        rows = self.db.execute("SELECT path, language FROM keyword_files")
        return list(dict.fromkeys(path for path, language in rows if scope.holds(path, language)))

    def coverage(self) -> Coverage:
        chunks, waiting = self.db.execute(
            "SELECT (SELECT value FROM meta WHERE key = 'chunks'),"
            " (SELECT count(*) FROM chunks WHERE stored = 0)"
        ).fetchone()
        return Coverage(chunks - waiting, chunks, not self.get("reading"))

    def verify(self) -> None:
        """Read every page, and raise as any other read would if one is damaged."""
        (verdict,) = self.db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.OperationalError(" ".join(verdict.split()))

    def trim(self) -> None:
        """Bound the vectors that wait for an earlier branch to come back, by the tree's size."""
        peak = max(self.get("peak", 0), self.get("chunks"))
        self.set(peak=peak)
        self.vectors.prune(spare=_SPARE_TREES * peak)

    def compact(self) -> None:
        """Write the file anew, so that no trace of withdrawn text is left in it."""
        keywords.merge(self.db)
        self.db.execute("VACUUM")
        self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.set(withdrawn=False)

    def _version(self) -> int:
        return int(self.db.execute("PRAGMA user_version").fetchone()[0])

    def _insert(self, entry: Entry, priority: int) -> int | None:
        chunk = entry.chunk
        fields = (entry.path, chunk.start_line, chunk.end_line, chunk.language, chunk.symbol)
        more = (chunk.text, json.dumps(chunk.defines), chunk.cell, entry.uid, entry.content)
        return self.db.execute(
            f"INSERT INTO chunks ({_ENTRY}, uid, content, priority) VALUES (NULL{', ?' * 11})",
            (*fields, *more, priority),
        ).lastrowid

    def _select(self, condition: str, value: str) -> dict[int, Entry]:
        rows = self.db.execute(f"SELECT {_ENTRY} FROM chunks WHERE {condition}", [value])
        return {
            id_: Entry(path, Chunk(start, end, lang, symbol, text, tuple(json.loads(names)), cell))
            for id_, path, start, end, lang, symbol, text, names, cell in rows
        }
