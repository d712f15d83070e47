"""The keyword index: tables in the catalogue, written inside the catalogue's transactions.

FTS5 keeps the postings. Its own BM25 is not used, since ranking needs each term's counts by chunk
and by file, and FTS5 gives no weight to a term that half of a small project's chunks hold.
"""

from __future__ import annotations

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Sequence

from p3fusion.ranking.tokens import MARKS, tokens
from p3fusion.source import Chunk

_SCHEMA = (
    f"""CREATE VIRTUAL TABLE IF NOT EXISTS keywords
        USING fts5(tokens, tokenize = "ascii tokenchars '{MARKS}'", columnsize = 0)""",
    "CREATE VIRTUAL TABLE IF NOT EXISTS keyword_occurrences USING fts5vocab(keywords, instance)",
    # One row for each language of a file (a notebook has several), so that a search can load the
    # whole table, and filter it, without reading a row for each chunk.
    """CREATE TABLE IF NOT EXISTS keyword_files (
        path TEXT, language TEXT, chunk_ids BLOB, chunk_lengths BLOB, PRIMARY KEY (path, language)
    ) WITHOUT ROWID""",
)


def create(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        db.execute(statement)


def add(db: sqlite3.Connection, path: str, chunks: Sequence[tuple[int, Chunk]]) -> None:
    """Indexes all the chunks of one file, each given with its id."""
    rows = []
    ids: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
    lengths: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
    for chunk_id, chunk in chunks:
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
