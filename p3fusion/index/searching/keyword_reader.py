"""Reads the keyword index for a search."""

import sqlite3
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from p3fusion.index.scope import Scope
from p3fusion.index.storage.catalog import Catalog
from p3fusion.ranking.arrays import Integers
from p3fusion.ranking.corpus import Corpus, File
from p3fusion.ranking.postings import Postings

# An occurrence travels as one number, its chunk's id above its offset in the chunk.
_OFFSET_BITS = 16
# Callers tend to alternate between a few filters.
_KEPT_CORPORA = 8


@dataclass(frozen=True)
class _Request:
    """Servers ask from ever new threads, so the connection is no part of the key."""

    revision: str
    scope: Scope
    db: sqlite3.Connection = field(compare=False)


def corpus_of(catalog: Catalog, scope: Scope) -> Corpus | None:
    """The chunks in `scope`, which ranking then treats as all there is; None if there are none."""
    return _read_corpus(_Request(catalog.revision(), scope, catalog.db))


def read_postings(db: sqlite3.Connection, corpus: Corpus, token: str) -> Postings:
    # One string crosses into Python many times faster than a row for each occurrence.
    (listed,) = db.execute(
        f"SELECT group_concat(doc << {_OFFSET_BITS} | offset)"
        " FROM keyword_occurrences WHERE term = ?",
        (token,),
    ).fetchone()
    places = np.sort(np.fromstring(listed or "", dtype=np.int64, sep=","))
    ids, counts = np.unique(places >> _OFFSET_BITS, return_counts=True)
    chunks, known = corpus.locate(ids)
    return Postings(chunks, counts[known], places[np.repeat(known, counts)])


@lru_cache(maxsize=_KEPT_CORPORA)
def _read_corpus(request: _Request) -> Corpus | None:
    rows = request.db.execute("SELECT * FROM keyword_files ORDER BY path, language")
    files = [
        File(path, _unpacked(ids), _unpacked(lengths))
        for path, language, ids, lengths in rows
        if request.scope.holds(path, language)
    ]
    return Corpus(files) if files else None


def _unpacked(packed: bytes) -> Integers:
    return np.frombuffer(packed, dtype=np.int64)
