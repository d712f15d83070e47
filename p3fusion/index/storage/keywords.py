"""The keyword index: tables in the catalogue, written inside the catalogue's transactions.

FTS5 keeps the postings. Its own BM25 is not used, since ranking needs each term's counts by passage
and by file, and FTS5 gives no weight to a term that half of a small project's passages hold.
"""

import sqlite3
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from p3fusion.index.scope import Scope
from p3fusion.index.storage.sqlite import LIST, listed
from p3fusion.ranking.corpus import Corpus, File
from p3fusion.ranking.postings import OFFSET_BITS, Postings
from p3fusion.ranking.tokens import MARKS, ROW, IndexedFile, index_file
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
        ids = _file(*old).passage_ids
        db.executemany("DELETE FROM keywords WHERE rowid = ?", ids[:, None].tolist())
    if chunks:
        indexed = indexed or index_file(list(chunks.values()), definitions)
        packed = np.array(list(chunks), "<i8").tobytes(), indexed.rows.tobytes()
        tokens = zip(_file(path, *packed).passage_ids.tolist(), indexed.tokens, strict=True)
        db.executemany("INSERT INTO keywords (rowid, tokens) VALUES (?, ?)", tokens)
        row = path, "\0".join(indexed.languages), *packed
        db.execute("INSERT INTO keyword_files VALUES (?, ?, ?, ?)", row)


def merge(db: sqlite3.Connection) -> None:
    """FTS5 only marks the terms of a removed passage, until its segments are merged."""
    db.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")


def read_corpus(db: sqlite3.Connection, scope: Scope) -> Corpus:
    files = []
    for path, languages, *packed in db.execute("SELECT * FROM keyword_files ORDER BY path"):
        held = np.array([scope.holds(path, language) for language in languages.split("\0")])
        file = _file(path, *packed)
        rows = file.rows if held.all() else file.rows[held[file.rows["language"]]]
        files.append(File(path, file.chunk_ids, rows))
    return Corpus(files)


def read_frequencies(db: sqlite3.Connection, tokens: Collection[str]) -> dict[str, int]:
    query = f"SELECT term, doc FROM {LIST} CROSS JOIN keyword_counts ON term = value"
    return dict(db.execute(query, [listed(tokens)]))


def read_postings(db: sqlite3.Connection, corpus: Corpus, token: str) -> Postings:
    # One string crosses into Python many times faster than a row for each occurrence.
    query = f"SELECT group_concat(doc << {OFFSET_BITS} | offset) FROM keyword_occurrences"
    (found,) = db.execute(f"{query} WHERE term = ?", [token]).fetchone()
    return Postings.of(np.sort(np.fromstring(found or "", dtype=np.int64, sep=",")), corpus)


def _file(path: str, chunk_ids: bytes, rows: bytes) -> File:
    return File(path, np.frombuffer(chunk_ids, "<i8"), np.frombuffer(rows, ROW))
