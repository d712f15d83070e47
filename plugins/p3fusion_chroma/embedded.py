"""Chroma in this process, made safe to share with others and to kill.

Left alone, two writers lose vectors, a reader can crash beside a writer, and a kill can tear the
graph file. Chroma rewrites that file in place when it opens, so even a reader takes the lock.
"""

from __future__ import annotations

import os
import re
import shutil
import sqlite3
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from p3fusion.errors import P3Error, cause_of
from p3fusion.index.errors import StoreDamaged, StoreMissing, StoreUnavailable
from p3fusion.index.storage.directory import IndexDirectory
from p3fusion.index.storage.locks import Lock
from p3fusion.index.storage.manifest import Stamp
from p3fusion.index.storage.store import Condition, Record
from p3fusion_chroma import files
from p3fusion_chroma.files import DATABASE, Seal, graph_state, state_of
from p3fusion_chroma.store import Access, ChromaStore, load_records

if TYPE_CHECKING:
    from p3fusion_chroma.records import Records

_BAD_DISK = re.compile(r"disk is full|disk i/o|no space|too large|readonly|denied|locked", re.I)
# SQLite, under Chroma, binds at most 32,766 values in a statement.
_PAGE = 10_000
_slots: dict[tuple[Path, int], str] = {}


class _Client:
    """A Chroma client that shares its state with no other, and closes when it is let go."""

    def __init__(self, folder: Path) -> None:
        import chromadb

        from p3fusion_chroma.records import client_settings

        self.name = uuid.uuid4().hex
        # Chroma shares one engine among clients that spell their path alike. Ours must reload on
        # its own, and must not clash with the settings of a client that the caller has open.
        slot = next(n for n in count(1) if _slots.setdefault((folder, n), self.name) == self.name)
        spelling = f"{folder}{(os.sep + os.curdir) * slot}"
        self.chroma = chromadb.PersistentClient(spelling, client_settings())
        # An engine that failed to start stays in Chroma's table, so its slot stays taken too.
        weakref.finalize(self, _release, self.chroma, (folder, slot))
        self.inode = (folder / DATABASE).stat().st_ino
        self.left = Seal()
        self.records: Records | None = None
        self.graph_tried = False


class EmbeddedStore(ChromaStore):
    """The collection in `folder`, which is deleted if damaged only if it lies in the index's."""

    def __init__(self, directory: IndexDirectory, folder: Path) -> None:
        super().__init__(directory)
        self._folder = folder
        self._database = folder / DATABASE
        self._seal = directory.folder / f"{directory.name}.seal"
        notice = "Waiting for another process to release the collection."
        self._lock = Lock(directory.folder / "store.lock", notice, patience=5)
        self._client: _Client | None = None

    def condition(self) -> Condition:
        self._require_database()
        with self._locked("read"):
            seal = self._inspected()
            untouched = seal.segment and seal.database == state_of(self._database)
        return "doubtful" if not seal.graph else "intact" if untouched else super().condition()

    def refill(self, batches: Iterable[Sequence[Record]], stamp: Stamp) -> None:
        with self._locked("write"):
            if self._database.exists() and not files.database_is_sound(self._folder):
                if self._folder.parent != self.directory.folder:
                    raise P3Error(
                        f"{self._database} is damaged, and may hold collections of other "
                        "programs.\nMove it away; this index is then restored from its catalogue."
                    )
                self._client = None
                shutil.rmtree(self._folder)
        super().refill(batches, stamp)
        with self._locked("write"):
            files.erase(self._folder, self.directory.name)
            self._reseal(Seal.read(self._seal), trusted=True)

    def erase(self) -> None:
        super().erase()
        with self._open("write"):
            files.erase(self._folder, self.directory.name)

    def close(self) -> None:
        self._client = None

    @contextmanager
    def _open(self, access: Access) -> Iterator[Records]:
        doubt = StoreUnavailable(f"The collection in {self.directory.address} awaits an ingest.")
        if access != "write":
            self._require_database()
        # Where it plainly cannot answer, a search is spared the import of Chroma.
        if access == "search" and not os.access(self._database, os.W_OK):
            raise StoreUnavailable(f"Chroma cannot open {self._database}, which is read-only.")
        if access == "search" and not Seal.read(self._seal).graph:
            raise doubt
        records_type = load_records()
        with self._locked(access):
            seal = self._inspected()
            if access == "search" and not seal.graph:
                raise doubt
            client = self._client_for(access, seal)
            if access == "write" or not client.left.generation:
                generation = uuid.uuid4().hex if access == "write" else seal.generation
                seal = replace(seal, generation=generation, visitor=client.name)
                seal.write(self._seal)
            try:
                if client.records is None or client.left.database != state_of(self._database):
                    client.records = records_type(client.chroma, self.directory.name, _PAGE)
                if client.records.found and access != "write":
                    self._load_graph(client, client.records, seal)
                yield client.records
            except P3Error:
                self._reseal(seal, trusted=bool(seal.graph))
                raise
            self._reseal(seal, trusted=bool(seal.graph))

    def _inspected(self) -> Seal:
        """The seal, broken if the graph is no longer as it says."""
        seal = Seal.read(self._seal)
        if not seal.generation or seal.graph not in ("", graph_state(self._folder, seal.segment)):
            seal = Seal(generation=uuid.uuid4().hex)
            seal.write(self._seal)
        return seal

    def _client_for(self, access: Access, seal: Seal) -> _Client:
        """A writer must also have seen what other readers did to the files as they opened them."""
        client = self._client
        if not (
            client
            and self._database.exists()
            and client.inode == self._database.stat().st_ino
            and client.left.generation == seal.generation
            and (access != "write" or client.name == seal.visitor)
        ):
            client = self._client = None
            client = self._client = _Client(self._folder)
        return client

    def _load_graph(self, client: _Client, records: Records, seal: Seal) -> None:
        """Only a restore and a check read a collection that is in doubt."""
        if not (seal.graph or client.graph_tried):
            if not files.graph_loads(self._folder, self.directory.name):
                raise StoreDamaged(f"The collection in {self.directory.address} is damaged.")
            client.graph_tried = True
        _ = records.count

    def _reseal(self, before: Seal, *, trusted: bool) -> None:
        database, client = state_of(self._database), self._client
        same = before.segment and database == before.database
        segment = before.segment if same else files.graph_segment(self._folder, self.directory.name)
        graph = graph_state(self._folder, segment) if trusted else ""
        seal = replace(before, segment=segment, graph=graph, database=database)
        if seal != before:
            seal = replace(seal, visitor=client.name if client else "")
            seal.write(self._seal)
        if client:
            client.left = seal

    def _require_database(self) -> None:
        """Not even a lock is put into a folder that holds only another program's collections."""
        ours = self.directory.folder.exists
        if not (self._database.exists() and (ours() or files.holds_an_index(self._folder))):
            raise StoreMissing(f"The collection in {self.directory.address} is missing.")

    @contextmanager
    def _locked(self, access: Access) -> Iterator[None]:
        """Hold the lock, and tell a failure of the disk from damage."""
        try:
            with self._lock.held(quick=access == "search"):
                if access == "write":
                    self.directory.require_present()
                try:
                    yield
                except P3Error:
                    raise
                except BaseException as error:
                    self._client = None
                    if not _is_chromas(error):
                        raise
                    if _BAD_DISK.search(str(error)):
                        raise OSError(str(error)) from error
                    self._seal.unlink(missing_ok=True)
                    place = self.directory.address
                    raise StoreDamaged(f"Chroma failed in {place}: {cause_of(error)}.") from error
        except (OSError, sqlite3.OperationalError) as error:
            if access != "search":
                raise
            raise StoreUnavailable(f"Chroma cannot be opened: {cause_of(error)}.") from error


def _release(chroma: Any, slot: tuple[Path, int]) -> None:
    chroma.close()
    del _slots[slot]


def _is_chromas(error: BaseException) -> bool:
    # A panic in Chroma's Rust code is no `Exception`, and its class cannot be imported.
    return type(error).__module__ == "chromadb.errors" or type(error).__name__ == "PanicException"
