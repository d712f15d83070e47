"""The tables that follow from a file's chunks: its definitions, and the keyword index.

Ingests, migrations and restores all fill them through `write`.
"""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import fields
from operator import attrgetter

from p3fusion.index.storage import keywords
from p3fusion.ranking.tokens import IndexedFile
from p3fusion.source import Chunk, Definition

COLUMNS = [field.name for field in fields(Definition)]
_SCHEMA = (
    # `position` counts within the file, and `parent` is another definition's position.
    """CREATE TABLE definitions (
        path TEXT NOT NULL,
        position INTEGER NOT NULL,
        symbol TEXT NOT NULL,
        name TEXT NOT NULL,
        kind TEXT NOT NULL,
        start_line INTEGER NOT NULL,
        name_line INTEGER NOT NULL,
        end_line INTEGER NOT NULL,
        parent INTEGER,
        cell INTEGER,
        PRIMARY KEY (path, position)
    ) WITHOUT ROWID""",
    "CREATE INDEX definitions_by_name ON definitions (name)",
)


def create(db: sqlite3.Connection) -> None:
    for statement in (*_SCHEMA, *keywords.SCHEMA):
        db.execute(statement)


def write(
    db: sqlite3.Connection,
    path: str,
    chunks: Mapping[int, Chunk],
    definitions: Sequence[Definition],
    indexed: IndexedFile | None = None,
) -> None:
    """Replace all that is derived from a file, given its chunks by id, in order. None, if gone."""
    db.execute("DELETE FROM definitions WHERE path = ?", [path])
    db.executemany(
        f"INSERT INTO definitions (path, position, {', '.join(COLUMNS)})"
        f" VALUES (?, ?{', ?' * len(COLUMNS)})",
        [(path, at, *attrgetter(*COLUMNS)(each)) for at, each in enumerate(definitions)],
    )
    keywords.write(db, path, chunks, definitions, indexed)


def definitions_at(db: sqlite3.Connection, path: str) -> list[Definition]:
    query = f"SELECT {', '.join(COLUMNS)} FROM definitions WHERE path = ? ORDER BY position"
    return [Definition(*row) for row in db.execute(query, [path])]
