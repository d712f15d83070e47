"""The postings of a large index's common tokens, packed as arrays.

FTS5 hands over each occurrence by itself, so a common word costs in step with the index. A pack
is read at the speed of a copy. It shows the index as it once was, and triggers log each file that
has changed since, whichever release writes it. An index is complete without these tables.
"""

import sqlite3
import uuid
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from p3fusion.index.storage import keywords
from p3fusion.index.storage.sqlite import LIST, listed
from p3fusion.ranking.arrays import Integers
from p3fusion.ranking.corpus import Corpus
from p3fusion.ranking.postings import Postings
from p3fusion.ranking.tokens import ROW

# Below these, FTS5 is about as quick.
_LEAST_CHUNKS = 5_000
_LEAST_OCCURRENCES = 200
# A search reads the changed passages' tokens, and a new pack reads all. This balances the two.
_CHANGED_SHARE = 1 / 50
_LEAST_CHANGED = 1_000
_TOKENS_PER_WRITE = 100
# No token is empty. This one's row holds the ids of all passages, by their positions in the pack.
_ALL = ""

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS keyword_lists (
        token TEXT PRIMARY KEY, pack TEXT, holders INTEGER, passages BLOB, counts BLOB, offsets BLOB
    )""",
    "CREATE TABLE IF NOT EXISTS keyword_changes (path TEXT PRIMARY KEY, mark) WITHOUT ROWID",
    *(
        f"""CREATE TRIGGER IF NOT EXISTS keyword_file_{row} AFTER {event} ON keyword_files BEGIN
            INSERT OR REPLACE INTO keyword_changes VALUES ({row}.path, random());
        END"""
        for event, row in (("INSERT", "new"), ("DELETE", "old"))
    ),
)


def refresh(db: sqlite3.Connection, *, exact: bool = False) -> None:
    """Pack anew if much has changed, or if `exact`, anything. The caller is the only writer.

    A pack has its name only once it is whole, so a kill leaves none, and the next call makes one.
    """
    if name_of(db):
        if changed(db) <= (0 if exact else room(db)):
            return
    elif _chunks(db) < _LEAST_CHUNKS and not _is_begun(db):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for statement in _SCHEMA:
            db.execute(statement)
        db.execute("DELETE FROM meta WHERE key = 'pack'")
        db.execute("DELETE FROM keyword_lists")
        db.execute("DELETE FROM keyword_changes")
    name, corpus = uuid.uuid4().hex, Corpus([file for file, _ in keywords.read_files(db).values()])
    common = keywords.common_tokens(db, _LEAST_OCCURRENCES)
    for start in range(0, len(common), _TOKENS_PER_WRITE):
        found = keywords.read_postings(db, corpus, common[start : start + _TOKENS_PER_WRITE])
        _write(db, [_row(token, name, postings) for token, postings in found.items()])
    _write(db, [(_ALL, name, 0, corpus.passage_ids.astype("<i8").tobytes(), b"", b"")])
    db.execute("INSERT INTO meta VALUES ('pack', ?)", [name])


def name_of(db: sqlite3.Connection) -> str:
    """That of the present pack, or "" if there is none."""
    return str((db.execute("SELECT value FROM meta WHERE key = 'pack'").fetchone() or [""])[0])


def changes(db: sqlite3.Connection) -> dict[str, int]:
    """The files that have come, gone or changed, each with a mark that is new at every change."""
    return dict(db.execute("SELECT * FROM keyword_changes"))


def changed(db: sqlite3.Connection) -> int:
    """How many passages the pack does not show. A file that has gone counts as one."""
    size = f"total(ifnull(length(rows) / {ROW.itemsize}, 1))"
    query = f"SELECT {size} FROM keyword_changes LEFT JOIN keyword_files USING (path)"
    return int(db.execute(query).fetchone()[0])


def room(db: sqlite3.Connection) -> int:
    """How many may be `changed` before a new pack is due."""
    return max(_LEAST_CHANGED, int(_CHANGED_SHARE * _chunks(db)))


def read_passage_ids(db: sqlite3.Connection, name: str) -> Integers | None:
    """By their positions in the pack; None if another has taken its place."""
    rows = _select(db, "passages", name, [_ALL])
    return np.frombuffer(rows[0][1], "<i8") if rows else None


def read_frequencies(db: sqlite3.Connection, name: str, tokens: Collection[str]) -> dict[str, int]:
    return dict(_select(db, "holders", name, tokens))


def read_postings(
    db: sqlite3.Connection, name: str, tokens: Collection[str]
) -> dict[str, Postings]:
    """Those of the tokens that are packed, by the passages' positions in the pack."""
    found = {}
    for token, holders, *packed in _select(db, "holders, passages, counts, offsets", name, tokens):
        passages, counts = (_unpacked(each, holders).astype(np.int64) for each in packed[:2])
        stops = counts.cumsum()
        found[token] = Postings(passages, counts, stops - counts, _unpacked(packed[2], stops[-1]))
    return found


def _select(db: sqlite3.Connection, columns: str, name: str, tokens: Collection[str]) -> list[Any]:
    query = f"SELECT token, {columns} FROM keyword_lists WHERE token IN {LIST} AND pack = ?"
    return db.execute(query, [listed(tokens), name]).fetchall()


def _row(token: str, name: str, postings: Postings) -> tuple[object, ...]:
    arrays = postings.passages, postings.counts, postings.offsets
    narrow = (each.astype(f"<u{np.min_scalar_type(each.max()).itemsize}") for each in arrays)
    return token, name, len(postings.passages), *(each.tobytes() for each in narrow)


def _unpacked(data: bytes, count: int) -> NDArray[np.integer[Any]]:
    return np.frombuffer(data, f"<u{len(data) // count}")


def _write(db: sqlite3.Connection, rows: Sequence[tuple[object, ...]]) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        db.executemany("INSERT INTO keyword_lists VALUES (?, ?, ?, ?, ?, ?)", rows)


def _chunks(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT value FROM meta WHERE key = 'chunks'").fetchone()[0])


def _is_begun(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'keyword_lists'").fetchone())
