"""Embedded Chroma's files, as far as its API does not tell of them."""

import json
import os
import re
import shutil
import sqlite3
import struct
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from p3fusion.embedding.cache import write_whole
from p3fusion.index.errors import StoreDamaged
from p3fusion.index.storage.sqlite import is_damage, uri
from p3fusion_chroma.records import LABEL

_SEGMENT = re.compile(r"[0-9a-f-]{36}")
# The number of records in a graph's header, and the bytes that each takes.
_HEADER = struct.Struct("=20xQQ")
_LOAD = (
    "import sys; from p3fusion_chroma.store import client_settings, load_chroma;"
    "client = load_chroma().PersistentClient('.', client_settings());"
    "client.get_collection(sys.argv[1], embedding_function=None).count()"
)
_ERASE = """
    -- A graph that replays the log needs only the vectors in it.
    UPDATE embeddings_queue SET metadata = NULL
        WHERE substr(topic, -36) IN (SELECT id FROM collections WHERE name = '{name}')
        AND id NOT IN (SELECT embedding_id FROM embeddings JOIN segments
            ON segments.id = segment_id WHERE collection = substr(topic, -36));
    INSERT INTO embedding_fulltext_search (embedding_fulltext_search) VALUES ('optimize');
    VACUUM;
"""


class Seal(NamedTuple):
    """How we left the files. A graph that differs was torn by a kill, or is another program's.

    `graph` is empty while the collection is in doubt, and `database` from another's change until
    it is checked. `generation` is new after every write. `visitor` touched the files last.
    """

    segment: str = ""
    graph: str = ""
    database: str = ""
    generation: str = ""
    visitor: str = ""


class ChromaFiles:
    """The files of the collection `name`, and their seal. The caller holds the store's lock."""

    def __init__(self, folder: Path, name: str, seal: Path) -> None:
        self.folder, self._name, self._seal = folder, name, seal
        self.database = folder / "chroma.sqlite3"

    def seal(self) -> Seal:
        with suppress(OSError, ValueError, TypeError, AttributeError):
            return Seal(**{k: str(v) for k, v in json.loads(self._seal.read_bytes()).items()})
        return Seal()

    def write_seal(self, seal: Seal) -> None:
        write_whole(self._seal, json.dumps(seal._asdict()).encode())

    def break_seal(self) -> None:
        self._seal.unlink(missing_ok=True)

    def checked_seal(self) -> Seal:
        """The seal, broken if the graph is no longer as it says."""
        seal = self.seal()
        if not seal.generation or seal.graph not in ("", self._graph_state(seal.segment)):
            self.write_seal(seal := Seal(generation=uuid.uuid4().hex))
        if seal.database not in ("", self.database_state()):
            self.write_seal(seal := seal._replace(database=""))
        return seal

    def reseal(self, before: Seal, visitor: str, *, renew: bool = False) -> None:
        """Note our own changes. What was in doubt stays so, unless this is to `renew` it."""
        segment, trusted = before.segment, renew or before.graph
        database = self.database_state() if renew or before.database else ""
        if not (segment and database) or database != before.database:
            query = "SELECT s.id FROM segments AS s JOIN collections AS c ON c.id = collection"
            segment = self._value(f"{query} WHERE scope = 'VECTOR' AND name = ?", self._name)
        if trusted and self._graph_state(segment) != before.graph:
            _blank_spare_room(self.folder / segment)
        graph = self._graph_state(segment) if trusted else ""
        if (segment, graph, database) != before[:3]:
            self.write_seal(Seal(segment, graph, database, before.generation, visitor))

    def inode(self) -> int:
        """The database's, or 0 if there is none."""
        return (self.database.stat().st_ino or 1) if self.database.exists() else 0

    def database_state(self) -> str:
        return _state_of(self.database)

    def database_is_sound(self) -> bool:
        with suppress(StoreDamaged):
            return self._value("PRAGMA quick_check(1)") == "ok"
        return False

    def holds_an_index(self) -> bool:
        return bool(self._value("SELECT key FROM collection_metadata WHERE key = ?", LABEL))

    def graph_loads(self) -> bool:
        """Try a doubtful graph in a process of its own, since a damaged one can crash Chroma."""
        # -P: nothing may be imported from the working directory.
        trial = [sys.executable, "-P", "-c", _LOAD, self._name]
        done = subprocess.run(trial, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True)
        return done.returncode == 0

    def erase(self) -> None:
        """Chroma keeps what was deleted in its log, text index, free pages and graph folders."""
        graphs = [header.parent for header in self.folder.glob("*/header.bin")]
        with self._connected() as db:
            db.executescript(_ERASE.format(name=self._name.replace("'", "''")))
            live = {segment for (segment,) in db.execute("SELECT id FROM segments")}
        for graph in graphs:
            if _SEGMENT.fullmatch(graph.name) and graph.name not in live:
                shutil.rmtree(graph, ignore_errors=True)

    def _graph_state(self, segment: str) -> str:
        return _state_of(*(self.folder / segment).glob("*") if _SEGMENT.fullmatch(segment) else ())

    def _value(self, query: str, *parameters: str) -> str:
        with self._connected() as db:
            return str((db.execute(query, parameters).fetchone() or [""])[0])

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            # Not read-only, since a kill can leave a journal to roll back.
            with closing(sqlite3.connect(uri(self.database, "mode=rw"), uri=True)) as db:
                yield db
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                raise StoreDamaged(f"{self.database} is damaged: {error}.") from error
            raise


def _blank_spare_room(graph: Path) -> None:
    """hnswlib fills a new graph's files with whatever lay in memory, which can be a secret."""
    with suppress(FileNotFoundError, struct.error):
        records, size = _HEADER.unpack_from((graph / "header.bin").read_bytes())
        for name, used in {"data_level0.bin": records * size, "length.bin": records * 4}.items():
            with (graph / name).open("r+b") as file:
                spare = file.seek(0, os.SEEK_END) - file.seek(used)
                file.write(bytes(max(spare, 0)))


def _state_of(*files: Path) -> str:
    """Sizes and times, which a move keeps and a write changes."""
    found = ((file.name, file.stat()) for file in sorted(files) if file.exists())
    return str([(name, status.st_size, status.st_mtime_ns) for name, status in found])
