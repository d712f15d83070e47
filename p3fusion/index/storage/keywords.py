"""The keyword index: tables in the catalogue, written inside the catalogue's transactions.

FTS5 keeps the postings. Its own BM25 is not used, since ranking needs each term's counts by chunk
and by file, and FTS5 gives no weight to a term that half of a small project's chunks hold.
"""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from p3fusion.index.scope import Scope
from p3fusion.ranking.corpus import Corpus, File
from p3fusion.ranking.postings import Postings
from p3fusion.ranking.tokens import MARKS, tokens
from p3fusion.source import Chunk

# An occurrence travels as one number, its chunk's id above its offset in the chunk.
_OFFSET_BITS = 16
_SCHEMA = (
    f"""CREATE VIRTUAL TABLE keywords
        USING fts5(tokens, tokenize = "ascii tokenchars '{MARKS}'", columnsize = 0)""",
    "CREATE VIRTUAL TABLE keyword_occurrences USING fts5vocab(keywords, instance)",
    # One row for each language of a file (a notebook has several), so that a search can load the
    # whole table, and filter it, without reading a row for each chunk.
    """CREATE TABLE keyword_files (
        path TEXT, language TEXT, chunk_ids BLOB, chunk_lengths BLOB, PRIMARY KEY (path, language)
    ) WITHOUT ROWID""",
)


def create(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        db.execute(statement)


def add(db: sqlite3.Connection, path: str, chunks: Mapping[int, Chunk]) -> None:
    """Indexes all the chunks of one file, given by id."""
    rows = []
    ids: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
    lengths: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
    for chunk_id, chunk in chunks.items():
        text, names = tokens(chunk)
        rows.append((chunk_id, " ".join(text + names)))
        ids[chunk.language].append(chunk_id)
        lengths[chunk.language].append(len(text))
    db.executemany("INSERT INTO keywords (rowid, tokens) VALUES (?, ?)", rows)
    db.executemany(
        "INSERT INTO keyword_files VALUES (?, ?, ?, ?)",
        [(path, language, ids[language], lengths[language]) for language in ids],
    )


def remove(db: sqlite3.Connection, path: str) -> None:
    found = db.execute("SELECT chunk_ids FROM keyword_files WHERE path = ?", (path,)).fetchall()
    ids = [(chunk_id,) for (packed,) in found for chunk_id in array("q", packed)]
    db.executemany("DELETE FROM keywords WHERE rowid = ?", ids)
    db.execute("DELETE FROM keyword_files WHERE path = ?", (path,))


def merge(db: sqlite3.Connection) -> None:
    """FTS5 only marks the terms of a removed chunk, until its segments are merged."""
    db.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")


def read_corpus(db: sqlite3.Connection, scope: Scope) -> Corpus | None:
    """The chunks in `scope`, which ranking then treats as all there is; None if there are none."""
    rows = db.execute("SELECT * FROM keyword_files ORDER BY path, language")
    files = [
        File(path, np.frombuffer(ids, np.int64), np.frombuffer(lengths, np.int64))
        for path, language, ids, lengths in rows
        if scope.holds(path, language)
    ]
    return Corpus(files) if files else None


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
