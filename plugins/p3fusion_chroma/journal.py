"""What an embedded Chroma has written to a collection, read from its SQLite file."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from p3fusion.source.isolation import isolated

_LAST = """SELECT id, coalesce(seq_id, 0) FROM segments LEFT JOIN max_seq_id ON segment_id = id
WHERE collection = ? AND scope = 'METADATA'"""
# Before Chroma 1.0, the numbers were stored as bytes.
_WRITTEN = """SELECT embedding_id FROM embeddings
WHERE +segment_id = ?1 AND (?2 < 0 OR typeof(seq_id) = 'integer' AND seq_id > ?2) ORDER BY id"""


class Changes(NamedTuple):
    """The number of the last write, the ids written since an earlier one, and how many exist."""

    last: int
    written: list[str]
    records: int | None


def changes_since(folder: str, collection_id: str, number: int) -> Changes | None:
    """None if the file does not tell. A negative `number` lists every record."""
    # Chroma links a SQLite of its own, and two in one process would undo each other's locks.
    return isolated(_read, Path(folder, "chroma.sqlite3").resolve().as_uri(), collection_id, number)


def _read(uri: str, collection_id: str, number: int) -> Changes | None:
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{uri}?mode=ro", uri=True)) as db:
        db.execute("BEGIN")
        segment, last = db.execute(_LAST, [collection_id]).fetchone() or (None, None)
        if last == number:
            return Changes(last, [], None)
        # A smaller number means that a backup was restored.
        if isinstance(last, int):
            written = db.execute(_WRITTEN, [segment, number if number < last else -1]).fetchall()
            count = db.execute("SELECT count(*) FROM embeddings WHERE segment_id = ?", [segment])
            return Changes(last, [id_ for (id_,) in written], count.fetchone()[0])
    return None
