"""Embedded Chroma's files, as far as its API does not tell of them."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from p3fusion.index.errors import StoreDamaged
from p3fusion.index.storage.schema import is_damage

DATABASE = "chroma.sqlite3"
_SEGMENT = re.compile(r"[0-9a-f-]{36}")


@dataclass(frozen=True)
class Files:
    """Inode, size and time of Chroma's database, and of the graph files of one collection."""

    database: list[int] = field(default_factory=list)
    segment: str = ""
    graph: dict[str, list[int]] = field(default_factory=dict)

    @property
    def flushed(self) -> bool:
        """Before its first flush, Chroma builds the graph from its log and reads no graph file."""
        return "index_metadata.pickle" in self.graph

    @classmethod
    def at(cls, folder: Path, collection: str, earlier: Self) -> Self:
        if not (folder / DATABASE).exists():
            return cls()
        database = _status(folder / DATABASE)
        same = database == earlier.database
        segment = earlier.segment if same else _segments(folder).get(collection, "")
        files = (folder / segment).glob("*") if segment else ()
        return cls(database, segment, {file.name: _status(file) for file in files})


def database_is_sound(folder: Path) -> bool:
    with suppress(StoreDamaged), _database(folder) as db:
        return bool(db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    return False


def sweep(folder: Path) -> None:
    """Remove the graphs of collections that were dropped, which Chroma leaves on disk."""
    graphs = [header.parent for header in folder.glob("*/header.bin")]
    with _database(folder) as db:
        live = {segment for (segment,) in db.execute("SELECT id FROM segments")}
    for graph in graphs:
        if _SEGMENT.fullmatch(graph.name) and graph.name not in live:
            shutil.rmtree(graph, ignore_errors=True)


def vacuum(folder: Path) -> None:
    """Give up the pages of collections that were dropped, which still hold their text."""
    with _database(folder) as db:
        db.execute("VACUUM")


def _segments(folder: Path) -> dict[str, str]:
    """The folder of each collection's graph. Chroma's API does not tell."""
    with _database(folder) as db:
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        if not {"collections", "segments"} <= tables:
            return {}
        return dict(
            db.execute(
                "SELECT name, segments.id FROM collections JOIN segments"
                " ON segments.collection = collections.id WHERE scope = 'VECTOR'"
            )
        )


@contextmanager
def _database(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        # Not read-only, since a kill can leave a journal to roll back.
        with closing(sqlite3.connect(f"{(folder / DATABASE).as_uri()}?mode=rw", uri=True)) as db:
            yield db
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise StoreDamaged(f"{folder / DATABASE} is damaged: {error}.") from error
        raise


def _status(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns]
