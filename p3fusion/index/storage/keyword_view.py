"""What a process keeps of the keyword index between searches. After an edit it reads only that."""

import sqlite3
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Self

import numpy as np

from p3fusion.index.scope import Scope
from p3fusion.index.storage import keywords, packing
from p3fusion.index.storage.catalog import Catalog
from p3fusion.ranking.arrays import Integers
from p3fusion.ranking.corpus import Corpus, File
from p3fusion.ranking.postings import Postings
from p3fusion.ranking.segments import Segment

# While an ingest is at work, the changes may outgrow their room by this much before FTS5 is used.
_OVERFLOW = 2


@dataclass(frozen=True)
class _Files:
    """All files with their languages. `changed` has the tokens of those that the `pack` lacks."""

    files: dict[str, tuple[File, str]]
    pack: str = ""
    packed_ids: Integers | None = None
    marks: dict[str, int] = field(default_factory=dict)
    changed: dict[str, Segment] = field(default_factory=dict)

    def updated(self, db: sqlite3.Connection, pack: str) -> "_Files":
        """The log is read before the files, so whatever a writer does meanwhile is read again."""
        if not pack or packing.changed(db) > _OVERFLOW * packing.room(db):
            return _Files(keywords.read_files(db))
        marks = packing.changes(db)
        if pack == self.pack:
            ids, files, kept = self.packed_ids, {**self.files}, {**self.changed}
            for path in (newer := {path for path, _ in marks.items() ^ self.marks.items()}):
                files.pop(path, None)
                kept.pop(path, None)
            files |= keywords.read_files(db, newer)
        else:
            files, kept = keywords.read_files(db), {}
            ids = packing.read_passage_ids(db, pack)
        changed = {path: kept.get(path) or _tokens(db, files.get(path)) for path in marks}
        return _Files(files) if ids is None else _Files(files, pack, ids, marks, changed)

    @cached_property
    def unpacked(self) -> Segment:
        return Segment.of(list(self.changed.values()))


class KeywordView:
    """The keywords of the files in a scope, at one revision of the catalogue."""

    def __init__(self, db: sqlite3.Connection, path: Path, pack: str, scope: Scope) -> None:
        latest = _latest(path)
        self._stored = stored = latest[0] = latest[0].updated(db, pack)
        files = map(stored.files.__getitem__, sorted(stored.files))
        self._is_whole = scope == Scope()
        if self._is_whole:
            self.corpus = Corpus([file for file, _ in files])
        else:
            self.corpus = Corpus([_within(scope, *each) for each in files])

    @classmethod
    def of(cls, catalog: Catalog, scope: Scope) -> Self:
        return catalog.cached(cls, catalog.path, packing.name_of(catalog.db), scope)

    def frequencies(self, db: sqlite3.Connection, tokens: Collection[str]) -> dict[str, int]:
        pack = self._stored.pack
        packed = packing.read_frequencies(db, pack, tokens) if pack else {}
        return packed | keywords.read_frequencies(db, [it for it in tokens if it not in packed])

    def postings(self, db: sqlite3.Connection, tokens: Collection[str]) -> dict[str, Postings]:
        stored = self._stored
        packed = packing.read_postings(db, stored.pack, tokens) if stored.pack else {}
        if stored.changed or not self._is_whole:
            packed = {token: each.moved(self._positions) for token, each in packed.items()}
        if stored.changed:
            since = Postings.of([stored.unpacked.find(hash(it)) for it in packed], self.corpus)
            pairs = zip(packed.items(), since, strict=True)
            packed = {token: Postings.joined([old, new]) for (token, old), new in pairs}
        others = [token for token in tokens if token not in packed]
        return packed | keywords.read_postings(db, self.corpus, others)

    @cached_property
    def _positions(self) -> Integers:
        """Where the pack's passages are in the corpus; -1 if a file is out, or has changed."""
        corpus, ids = self.corpus, self._stored.packed_ids
        assert ids is not None, "a token was found in the pack"
        found, known = corpus.by_id.find(ids)
        is_changed = np.zeros(len(corpus), bool)
        for path in self._stored.changed:
            at = bisect_left(corpus.files, path, key=attrgetter("path"))
            if at < len(corpus.files) and corpus.files[at].path == path:
                is_changed[corpus.passages_in(at)] = True
        positions = np.full(len(ids), -1)
        positions[known] = np.where(is_changed[found], -1, found)
        return positions


@lru_cache(maxsize=8)
def _latest(_: Path) -> list[_Files]:
    """A place for what was last read of the catalogue at a path."""
    return [_Files({})]


def _tokens(db: sqlite3.Connection, stored: tuple[File, str] | None) -> Segment:
    """Each token goes by its hash."""
    ids = (stored[0] if stored else File("", b"", b"")).passage_ids
    return Segment.read(ids, keywords.read_tokens(db, ids.tolist()), hash, np.int64)


def _within(scope: Scope, file: File, languages: str) -> File:
    held = [scope.holds(file.path, language) for language in languages.split("\0")]
    if all(held):
        return file
    rows = file.rows[np.array(held)[file.rows["language"]]].tobytes() if any(held) else b""
    return File(file.path, file.packed_ids, rows)
