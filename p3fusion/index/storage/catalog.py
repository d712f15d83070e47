"""The record of an index: one SQLite file with its files, chunks, definitions and vectors."""

import json
import logging
import threading
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from p3fusion.embedding import artifacts
from p3fusion.embedding.settings import Settings
from p3fusion.index.entry import Entry
from p3fusion.index.scope import Scope
from p3fusion.index.storage import derived, lookups
from p3fusion.index.storage.database import Database
from p3fusion.index.storage.manifest import FORMAT_VERSION, Manifest, Stamp
from p3fusion.index.storage.schema import MIGRATIONS
from p3fusion.index.storage.sqlite import LIST, listed
from p3fusion.index.storage.state import State
from p3fusion.index.storage.vectors import VectorCache
from p3fusion.index.storage.wanted import WantedChunks
from p3fusion.ranking.tokens import IndexedFile
from p3fusion.source import Chunk, Definition, Subtree, definitions_from_chunks
from p3fusion.source.secrets.suspects import WORD, may_hold_secret

log = logging.getLogger(__name__)

T = TypeVar("T")

_ENTRY = "id, path, start_line, end_line, language, symbol, text, defines, cell"
_FILES = "SELECT * FROM files LEFT JOIN code_pages USING (path)"
# Vectors are kept for this many trees' worth of code that has gone, such as other branches.
_SPARE_TREES = 2
# Callers tend to alternate between a few filters.
_CACHED_RESULTS = 24
# Servers ask from ever new threads, so this outlives the connections.
_cache: dict[tuple[Hashable, ...], Any] = {}
_cache_lock = threading.Lock()


class File(NamedTuple):
    """A path as last seen. An empty `signature` or `digest` is one that cannot be relied on."""

    path: str
    signature: str = ""
    digest: str = ""
    skipped: str | None = None
    code_page: str | None = None  # where it had to be guessed


@dataclass(frozen=True)
class Coverage:
    """How many of the chunks the dense search covers, and whether every file has been read."""

    embedded: int
    chunks: int
    all_read: bool


class Catalog(Database):
    """Reads are not one snapshot: a writer may be at work between any two."""

    @cached_property
    def state(self) -> State:
        return State(self.db)

    @cached_property
    def vectors(self) -> VectorCache:
        return VectorCache(self.db)

    @cached_property
    def wanted(self) -> WantedChunks:
        return WantedChunks(self.path.with_suffix(".wanted"))

    def migrate(self) -> None:
        """Bring it to today's format in one transaction, so that a kill changes nothing."""
        if self.version == FORMAT_VERSION:
            return
        if self.version:
            log.info("Reading an index of format %d as format %d.", self.version, FORMAT_VERSION)
        with self.transaction():
            for migration in MIGRATIONS[self.version :]:
                for statement in migration:
                    self.db.execute(statement)
            derived.create(self.db)
            for (path,) in self.db.execute("SELECT DISTINCT path FROM chunks").fetchall():
                chunks = self.chunks_at(path)
                derived.write(self.db, path, chunks, definitions_from_chunks(chunks.values()))
            self.db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def is_blank(self) -> bool:
        return not self.version or not self.state.manifest

    @property
    def manifest(self) -> Manifest:
        return Manifest.loads(self.state.manifest)

    @property
    def stamp(self) -> Stamp | None:
        """The collection's stamp when the two last agreed; None if they never have."""
        return Stamp.loads(stamp) if (stamp := self.state.stamp) else None

    def adopt(self, manifest: Manifest) -> None:
        """Record `manifest` with its artifacts, which a cleared cache must not take along."""
        state, settings = self.state, manifest.settings
        names = settings.calibration, *(member.adapter for member in settings.members)
        files = [artifacts.unshipped(name) for name in names]
        state.manifest = manifest.dumps()
        state.calibration, state.first_adapter, state.second_adapter = files

    def recovered_settings(self) -> Settings:
        """The manifest's settings, with their artifacts put back where embedders look for them."""
        state = self.state
        for file in filter(None, (state.calibration, state.first_adapter, state.second_adapter)):
            artifacts.add(file)
        return self.manifest.settings

    def is_keyword_only(self) -> bool:
        chosen = self.state.keyword_only
        return self.vectors.is_empty() if chosen is None else bool(chosen)

    def cached(self, read: Callable[..., T], *arguments: Hashable) -> T:
        """`read(db, *arguments)`, kept for as long as no chunk or definition changes."""
        revision = self.state.revision
        key = self.path, revision, read, arguments
        result: T = _cache.get(key) or read(self.db, *arguments)
        with _cache_lock:
            for old in [k for k in _cache if k == key or (k[0] == self.path and k[1] != revision)]:
                del _cache[old]
            _cache[key] = result
            if len(_cache) > _CACHED_RESULTS:
                del _cache[next(iter(_cache))]
        return result

    def files(self, only: Subtree | None = None) -> dict[str, File]:
        if only is None or only.is_whole:
            return {row[0]: File(*row) for row in self.db.execute(_FILES)}
        rows = list(self.db.execute(f"{_FILES} WHERE path IN {LIST}", [listed(only.above)]))
        for top in only.tops:
            # "0" follows "/".
            rows += self.db.execute(f"{_FILES} WHERE path >= ?1 AND path < ?1 || '0'", [top])
        return {row[0]: File(*row) for row in rows if only.reaches(row[0])}

    def skipped(self) -> dict[str, int]:
        """How many files are left out for each reason."""
        query = "SELECT skipped, count(*) FROM files WHERE skipped NOTNULL GROUP BY skipped"
        return dict(self.db.execute(f"{query} ORDER BY min(path)"))

    def code_pages(self) -> dict[str, str]:
        return dict(self.db.execute("SELECT * FROM code_pages"))

    def file(self, path: str) -> File:
        row = self.db.execute(f"{_FILES} WHERE path = ?", [path]).fetchone()
        return File(*row) if row else File(path)

    def note_file(self, file: File) -> None:
        self.db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", file[:4])
        self.db.execute("DELETE FROM code_pages WHERE path = ?", [file.path])
        if file.code_page:
            self.db.execute("INSERT INTO code_pages VALUES (?, ?)", [file.path, file.code_page])

    def remove_file(self, path: str) -> bool:
        for table in ("files", "code_pages"):
            self.db.execute(f"DELETE FROM {table} WHERE path = ?", [path])
        return self.replace_contents(path, [], [])

    def replace_contents(
        self,
        path: str,
        entries: Sequence[Entry],
        definitions: Sequence[Definition],
        priority: int = 0,
        indexed: IndexedFile | None = None,
    ) -> bool:
        """Give a file these chunks and definitions, and say if that changed anything."""
        old = {entry: id_ for id_, entry in self._select("path = ?", path).items()}
        if old.keys() == set(entries) and [*definitions] == self.definitions_at(path):
            return False
        # Only their ids keep the pieces of one long line in order.
        changed = {entry.position() for entry in entries if entry not in old}
        kept = {entry: old[entry] for entry in entries if entry.position() not in changed}
        gone = old.keys() - kept.keys()
        self.db.execute(f"DELETE FROM chunks WHERE id IN {LIST}", [listed(old[e] for e in gone)])
        if gone and (words := _words(gone) - _words(entries)):
            self.state.withdrawn = True
            if may_hold_secret(path, (entry.chunk.text for entry in gone), words):
                self.state.erased_at = 0
        chunks = {kept.get(each) or self._insert(each, priority): each.chunk for each in entries}
        derived.write(self.db, path, chunks, definitions, indexed)
        self.state.revision = uuid.uuid4().hex
        return True

    def entries(self, ids: Iterable[int]) -> dict[int, Entry]:
        """The entries that still exist, by id."""
        return self._select(f"id IN {LIST}", listed(ids))

    def chunks_at(self, path: str) -> dict[int, Chunk]:
        """A file's chunks by id, in order. `text_of_chunks` gives its text, or a cell's."""
        found = self._select("path = ? ORDER BY cell, start_line, id", path)
        return {id_: entry.chunk for id_, entry in found.items()}

    def definitions_at(self, path: str) -> list[Definition]:
        return derived.definitions_at(self.db, path)

    def ids(self, uids: Iterable[str]) -> dict[str, int]:
        query = f"SELECT uid, id FROM chunks WHERE uid IN {LIST}"
        return dict(self.db.execute(query, [listed(uids)]))

    def content_hashes(self, ids: Iterable[int]) -> list[str]:
        rows = self.db.execute(f"SELECT content FROM chunks WHERE id IN {LIST}", [listed(ids)])
        return [content for (content,) in rows]

    def new_contents(self, after: int) -> list[int]:
        """The chunks that came after an id, in order, less the copies of earlier ones."""
        rows = self.db.execute(
            "SELECT id FROM chunks AS new WHERE id > ? AND NOT EXISTS"
            " (SELECT 1 FROM chunks WHERE content = new.content AND id < new.id) ORDER BY id",
            [after],
        )
        return [id_ for (id_,) in rows]

    def copies_of(self, ids: Sequence[int]) -> list[int]:
        """The ids of these chunks and of all others with their text, in the order given."""
        rows = self.db.execute(
            "SELECT copy.id FROM json_each(?) AS asked CROSS JOIN chunks ON chunks.id = value"
            " CROSS JOIN chunks AS copy USING (content) ORDER BY asked.key",
            [listed(ids)],
        )
        return list(dict.fromkeys(id_ for (id_,) in rows))

    def ids_by_file(self, scope: Scope) -> dict[str, list[int]]:
        """The chunks in `scope`, for each file that has any."""
        return self.cached(lookups.ids_by_file, scope)

    def sample(self, limit: int | None = None) -> list[int]:
        """The ids of all chunks, or of `limit` of them spread evenly, in the tree's order."""
        rows = self.db.execute("SELECT id FROM chunks ORDER BY path, cell, start_line, uid")
        ids = [id_ for (id_,) in rows]
        if limit is None or limit >= len(ids):
            return ids
        return [ids[n * len(ids) // limit] for n in range(limit)]

    def defining_texts(self) -> Iterator[tuple[str, str]]:
        """The language and text of each distinct chunk that defines a name, ordered by hash."""
        query = "SELECT language, text FROM chunks WHERE defines != '[]' GROUP BY content"
        with closing(self.db.execute(f"{query} ORDER BY content")) as rows:
            yield from rows

    def languages(self) -> dict[str, int]:
        """How many chunks each has, most first."""
        query = "SELECT language, count(*) AS n FROM chunks GROUP BY language ORDER BY n DESC"
        return dict(self.db.execute(query))

    def file_count(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM keyword_files").fetchone()[0])

    def waiting(self) -> frozenset[int]:
        """The chunks that the dense search cannot find yet."""
        rows = self.db.execute("SELECT id FROM chunks WHERE stored = 0")
        return frozenset(id_ for (id_,) in rows)

    def awaits_vectors(self) -> bool:
        """Whether some chunks have no vector in the store, and are meant to get one."""
        waiting = self.db.execute("SELECT 1 FROM chunks WHERE stored = 0 LIMIT 1").fetchone()
        return bool(waiting) and not self.is_keyword_only()

    def coverage(self) -> Coverage:
        chunks, waiting = self.db.execute(
            "SELECT (SELECT value FROM meta WHERE key = 'chunks'),"
            " (SELECT count(*) FROM chunks WHERE stored = 0)"
        ).fetchone()
        return Coverage(chunks - waiting, chunks, not self.state.reading)

    def removed(self, limit: int) -> list[str]:
        """Records that the store may still hold and must give up."""
        return [uid for (uid,) in self.db.execute("SELECT uid FROM removed LIMIT ?", [limit])]

    def mark_stored(self, held: Set[str]) -> None:
        """Note that the store holds exactly these records."""
        marks = dict(self.db.execute("SELECT uid, stored FROM chunks"))
        wrong = listed(uid for uid, stored in marks.items() if stored != (uid in held))
        self.db.execute(f"UPDATE chunks SET stored = NOT stored WHERE uid IN {LIST}", [wrong])
        self.db.execute("DELETE FROM removed")
        self.db.execute(f"INSERT INTO removed {LIST[1:-1]}", [listed(held - marks.keys())])

    def trim(self, *, keep_spare: bool = True) -> None:
        """Bound the vectors that wait for an earlier branch to come back, by the tree's size."""
        self.state.peak = max(self.state.peak, self.state.chunks)
        self.vectors.prune(spare=_SPARE_TREES * self.state.peak if keep_spare else 0)

    def _insert(self, entry: Entry, priority: int) -> int:
        chunk = entry.chunk
        fields = (entry.path, chunk.start_line, chunk.end_line, chunk.language, chunk.symbol)
        more = (chunk.text, json.dumps(chunk.defines), chunk.cell, entry.uid, entry.content_hash)
        inserted = self.db.execute(
            f"INSERT INTO chunks ({_ENTRY}, uid, content, priority) VALUES (NULL{', ?' * 11})",
            (*fields, *more, priority),
        )
        return inserted.lastrowid or 0

    def _select(self, condition: str, value: str) -> dict[int, Entry]:
        rows = self.db.execute(f"SELECT {_ENTRY} FROM chunks WHERE {condition}", [value])
        return {
            id_: Entry(path, Chunk(start, end, lang, symbol, text, tuple(json.loads(names)), cell))
            for id_, path, start, end, lang, symbol, text, names, cell in rows
        }


def _words(entries: Iterable[Entry]) -> set[str]:
    return {word for entry in entries for word in WORD.findall(entry.chunk.text)}
