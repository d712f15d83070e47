"""The keyword index: tables in the catalogue, written inside the catalogue's transactions.

FTS5 keeps the postings. Its own BM25 is not used, since ranking needs each term's counts by passage
and by file, and FTS5 gives no weight to a term that half of a small project's passages hold.
"""

import sqlite3
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from p3fusion.index.storage.sqlite import LIST, listed
from p3fusion.ranking.arrays import NONE
from p3fusion.ranking.corpus import Corpus, File
from p3fusion.ranking.postings import OFFSET_BITS, Postings
from p3fusion.ranking.tokens import MARKS, IndexedFile, index_file
from p3fusion.source import Chunk, Definition

SCHEMA = (
    f"""CREATE VIRTUAL TABLE keywords
        USING fts5(tokens, tokenize = "ascii tokenchars '{MARKS}'", columnsize = 0)""",
    "CREATE VIRTUAL TABLE keyword_occurrences USING fts5vocab(keywords, instance)",
    "CREATE VIRTUAL TABLE keyword_counts USING fts5vocab(keywords, row)",
    # Packed, so that a search can load the whole table without reading a row for each passage.
    "CREATE TABLE keyword_files (path TEXT PRIMARY KEY, languages TEXT, chunk_ids BLOB, rows BLOB)",
)


def write(
    db: sqlite3.Connection,
    path: str,
    chunks: Mapping[int, Chunk],
    definitions: Sequence[Definition],
    indexed: IndexedFile | None = None,
) -> None:
    """Index a file's passages, in place of those that it had. `indexed` saves working them out."""
    query = "DELETE FROM keyword_files WHERE path = ? RETURNING path, chunk_ids, rows"
    for old in db.execute(query, [path]).fetchall():
        ids = File(*old).passage_ids
        db.executemany("DELETE FROM keywords WHERE rowid = ?", ids[:, None].tolist())
    if chunks:
        indexed = indexed or index_file(list(chunks.values()), definitions)
        file = File.of(path, list(chunks), indexed.rows)
        tokens = zip(file.passage_ids.tolist(), indexed.tokens, strict=True)
        db.executemany("INSERT INTO keywords (rowid, tokens) VALUES (?, ?)", tokens)
        row = path, "\0".join(indexed.languages), file.packed_ids, file.packed_rows
        db.execute("INSERT INTO keyword_files VALUES (?, ?, ?, ?)", row)


def merge(db: sqlite3.Connection) -> None:
    """FTS5 only marks the terms of a removed passage, until its segments are merged."""
    db.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")


def read_files(
    db: sqlite3.Connection, paths: Collection[str] | None = None
) -> dict[str, tuple[File, str]]:
    """All files or these, by path and in that order, each with its languages."""
    where, values = ("", []) if paths is None else (f"WHERE path IN {LIST}", [listed(paths)])
    rows = db.execute(f"SELECT * FROM keyword_files {where} ORDER BY path", values)
    return {path: (File(path, ids, own), languages) for path, languages, ids, own in rows}


def read_tokens(db: sqlite3.Connection, passage_ids: Sequence[int]) -> list[str]:
    query = f"SELECT rowid, tokens FROM keywords WHERE rowid IN {LIST}"
    found = dict(db.execute(query, [listed(passage_ids)]))
    return [found.get(id_, "") for id_ in passage_ids]


def common_tokens(db: sqlite3.Connection, occurrences: int) -> list[str]:
    rows = db.execute("SELECT term FROM keyword_counts WHERE cnt >= ?", [occurrences])
    return [token for (token,) in rows]


def read_frequencies(db: sqlite3.Connection, tokens: Collection[str]) -> dict[str, int]:
    query = f"SELECT term, doc FROM {LIST} CROSS JOIN keyword_counts ON term = value"
    return dict(db.execute(query, [listed(tokens)]))


def read_postings(
    db: sqlite3.Connection, corpus: Corpus, tokens: Collection[str]
) -> dict[str, Postings]:
    # One string crosses into Python many times faster than a row for each occurrence.
    own = f"SELECT group_concat(doc << {OFFSET_BITS} | offset) FROM keyword_occurrences"
    query = f"SELECT value, ({own} WHERE term = value) FROM json_each(?)"
    found = dict(db.execute(query, [listed(tokens)]))
    occurrences = [
        np.sort(np.fromstring(text, np.int64, sep=","), stable=True) if text else NONE
        for text in map(found.get, tokens)
    ]
    return dict(zip(tokens, Postings.of(occurrences, corpus), strict=True))
