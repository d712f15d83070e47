"""Embedded Chroma's files, as far as its API does not tell of them."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from p3fusion.embedding.cache import write_whole
from p3fusion.index.errors import StoreDamaged
from p3fusion.index.storage.sqlite import is_damage, uri

DATABASE = "chroma.sqlite3"
_SEGMENT = re.compile(r"[0-9a-f-]{36}")
_LOAD = (
    "import sys, chromadb; from p3fusion_chroma.records import Records, client_settings;"
    "Records(chromadb.PersistentClient('.', client_settings()), sys.argv[1], 1).count"
)


@dataclass(frozen=True)
class Seal:
    """How we left Chroma's files. A graph that differs was torn by a kill, or another program's.

    `graph` is empty while the collection is in doubt. `generation` is new after every write, and
    `visitor` names the client that touched the files last.
    """

    segment: str = ""
    graph: str = ""
    database: str = ""
    generation: str = ""
    visitor: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(**{key: str(value) for key, value in json.loads(path.read_bytes()).items()})
        except (OSError, ValueError, TypeError, AttributeError):
            return cls()

    def write(self, path: Path) -> None:
        write_whole(path, json.dumps(asdict(self)).encode())


def state_of(*files: Path) -> str:
    """Sizes and times, which a move keeps and a write changes."""
    found = ((file.name, file.stat()) for file in sorted(files) if file.exists())
    return str([(name, status.st_size, status.st_mtime_ns) for name, status in found])


def graph_state(folder: Path, segment: str) -> str:
    return state_of(*(folder / segment).glob("*") if _SEGMENT.fullmatch(segment) else ())


def graph_segment(folder: Path, collection: str) -> str:
    """The folder of a collection's graph."""
    with _database(folder) as db:
        found = db.execute(
            "SELECT segments.id FROM collections JOIN segments"
            " ON segments.collection = collections.id WHERE scope = 'VECTOR' AND name = ?",
            [collection],
        ).fetchone()
    return str(found[0]) if found else ""


def holds_an_index(folder: Path) -> bool:
    with suppress(sqlite3.OperationalError), _database(folder) as db:
        query = "SELECT 1 FROM collection_metadata WHERE key = 'p3fusion_index'"
        return bool(db.execute(query).fetchone())
    return False


def graph_loads(folder: Path, collection: str) -> bool:
    """Try a doubtful graph in a process of its own, since a damaged one can crash Chroma."""
    # -P: nothing may be imported from the working directory.
    trial = [sys.executable, "-P", "-c", _LOAD, collection]
    done = subprocess.run(trial, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    return done.returncode == 0


def database_is_sound(folder: Path) -> bool:
    with suppress(StoreDamaged), _database(folder) as db:
        return bool(db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    return False


def erase(folder: Path, collection: str) -> None:
    """Chroma keeps what was deleted in graph folders, its log, its text index and free pages."""
    graphs = [header.parent for header in folder.glob("*/header.bin")]
    with _database(folder) as db:
        live = {segment for (segment,) in db.execute("SELECT id FROM segments")}
        # A graph that replays the log needs only the vectors in it.
        db.execute(
            "UPDATE embeddings_queue SET metadata = NULL"
            " WHERE substr(topic, -36) IN (SELECT id FROM collections WHERE name = ?)"
            " AND id NOT IN (SELECT embedding_id FROM embeddings JOIN segments"
            " ON segments.id = segment_id WHERE collection = substr(topic, -36))",
            [collection],
        )
        db.execute(
            "DELETE FROM embeddings_queue"
            " WHERE substr(topic, -36) NOT IN (SELECT id FROM collections)"
        )
        table = "embedding_fulltext_search"
        db.execute(f"DELETE FROM {table} WHERE rowid NOT IN (SELECT id FROM embeddings)")
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        db.commit()
        db.execute("VACUUM")
    for graph in graphs:
        if _SEGMENT.fullmatch(graph.name) and graph.name not in live:
            shutil.rmtree(graph, ignore_errors=True)


@contextmanager
def _database(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        # Not read-only, since a kill can leave a journal to roll back.
        with closing(sqlite3.connect(uri(folder / DATABASE, "mode=rw"), uri=True)) as db:
            yield db
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise StoreDamaged(f"{folder / DATABASE} is damaged: {error}.") from error
        raise
