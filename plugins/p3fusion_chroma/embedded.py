"""Chroma in this process, made safe to share with others and to kill.

Left alone, two writers lose vectors, a reader can crash beside a writer, and a kill can tear the
graph file. Chroma rewrites that file in place when it opens, so even a reader takes the lock.
"""

import math
import os
import re
import shutil
import sqlite3
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from p3fusion.errors import P3Error, cause_of
from p3fusion.index.errors import StoreDamaged, StoreMissing, StoreUnavailable
from p3fusion.index.storage.directory import IndexDirectory, close_to_onlookers
from p3fusion.index.storage.locks import Lock
from p3fusion.index.storage.manifest import Stamp
from p3fusion.index.storage.store import Condition, Record
from p3fusion_chroma.files import ChromaFiles, Seal
from p3fusion_chroma.store import Access, ChromaStore, client_settings, load_chroma

_BAD_DISK = re.compile(r"disk is full|disk i/o|no space|too large|readonly|denied|locked", re.I)
_slots: dict[tuple[Path, int], str] = {}


class _Engine:
    """A Chroma client that shares its state with no other, and closes when it is let go."""

    def __init__(self, files: ChromaFiles) -> None:
        folder, self.name = files.folder, uuid.uuid4().hex
        # Chroma shares one engine among clients that spell their path alike. Ours must reload on
        # its own, and must not clash with the settings of a client that the caller has open.
        slot = next(n for n in count(1) if _slots.setdefault((folder, n), self.name) == self.name)
        try:
            # Chroma takes a path as UTF-8, whatever the locale.
            spelling = os.fsencode(folder).decode() + (os.sep + os.curdir) * slot
        except UnicodeDecodeError:
            raise OSError("Chroma needs a folder whose name is UTF-8") from None
        is_new = not files.inode()
        self.client = load_chroma().PersistentClient(spelling, client_settings())
        # An engine that failed to start stays in Chroma's table, so its slot stays taken too.
        weakref.finalize(self, _release, self.client, (folder, slot))
        if is_new:
            # It will hold the code, perhaps in a folder of the user's that is open to all.
            close_to_onlookers(files.database)
        self.inode, self.generation, self.graph_loaded = files.inode(), "", False


class EmbeddedStore(ChromaStore):
    """The collection in `folder`, which is deleted if damaged only if it lies in the index's."""

    # SQLite, under Chroma, binds at most 32,766 values in a statement.
    page, request_bytes = 10_000, math.inf

    def __init__(self, directory: IndexDirectory, folder: Path) -> None:
        super().__init__(directory)
        self._files = ChromaFiles(folder, self._name, directory.folder / f"{self._name}.seal")
        notice = "Waiting for another process to release the collection."
        self._lock = Lock(directory.folder / "store.lock", notice, patience=5)
        self._engine: _Engine | None = None

    def condition(self) -> Condition:
        self._require_usable("read", Seal())
        with self._locked("read"):
            seal = self._files.checked_seal()
            if not (seal.graph and (seal.database or self._files.database_is_sound())):
                return "doubtful"
            self._files.reseal(seal, seal.visitor, renew=True)
        return "intact" if seal.segment and seal.database else super().condition()

    def refill(self, batches: Iterable[Sequence[Record]], stamp: Stamp) -> None:
        files = self._files
        with self._locked("write"):
            if files.inode() and not files.database_is_sound():
                if files.folder.parent != self.directory.folder:
                    raise P3Error(
                        f"{files.database} is damaged, and may hold collections of other "
                        "programs.\nMove it away; this index is then restored from its catalogue."
                    )
                self._engine = None
                shutil.rmtree(files.folder)
        super().refill(batches, stamp)
        with self._locked("write"):
            files.erase()
            files.reseal(files.seal(), self._engine.name if self._engine else "", renew=True)

    def erase(self) -> None:
        super().erase()
        with self._client("write"):
            self._files.erase()

    def close(self) -> None:
        self._engine = None

    @contextmanager
    def _client(self, access: Access) -> Iterator[Any]:
        # Where it plainly cannot answer, a search is spared the import of Chroma.
        self._require_usable(access, self._files.seal())
        load_chroma()
        with self._locked(access):
            seal = self._files.checked_seal()
            self._require_usable(access, seal)
            engine = self._engine_for(access, seal)
            if access == "write" or not engine.generation:
                engine.generation = uuid.uuid4().hex if access == "write" else seal.generation
                seal = seal._replace(generation=engine.generation, visitor=engine.name)
                self._files.write_seal(seal)
            try:
                if access != "write" and not engine.graph_loaded:
                    live = self._live(engine.client)
                    # Only a restore and a check read a collection that is in doubt.
                    if not (seal.graph or self._files.graph_loads()):
                        raise StoreDamaged(f'The collection "{self._name}" is damaged.')
                    live.count()
                    engine.graph_loaded = True
                yield engine.client
            except P3Error:
                self._files.reseal(seal, engine.name)
                raise
            self._files.reseal(seal, engine.name)

    def _require_usable(self, access: Access, seal: Seal) -> None:
        files, address = self._files, self.directory.address
        # Not even a lock is put into a folder that holds only another program's collections.
        if access != "write" and not (
            files.inode() and (self.directory.folder.exists() or files.holds_an_index())
        ):
            raise StoreMissing(f"The collection in {address} is missing.")
        if access == "search" and not (seal.graph and os.access(files.database, os.W_OK)):
            raise StoreUnavailable(f"The collection in {address} is read-only or in doubt.")

    def _engine_for(self, access: Access, seal: Seal) -> _Engine:
        """A writer must also have seen what other readers did to the files as they opened them."""
        engine, self._engine = self._engine, None
        if not (
            engine
            and (engine.inode, engine.generation) == (self._files.inode(), seal.generation)
            and (access != "write" or engine.name == seal.visitor)
        ):
            del engine
            engine = _Engine(self._files)
        self._engine = engine
        return engine

    @contextmanager
    def _locked(self, access: Access) -> Iterator[None]:
        """Hold the lock, and tell a failure of the disk from damage."""
        try:
            with self._lock.held(quick=access == "search"):
                if access == "write":
                    self.directory.require_present()
                yield
        except P3Error:
            raise
        except BaseException as error:
            cause = cause_of(error)
            self._engine = self._engine if isinstance(error, TimeoutError) else None
            # A panic in Chroma's Rust code is no `Exception`, and its class cannot be imported.
            chromas = type(error).__module__ in ("chromadb.errors", "pyo3_runtime")
            if chromas and not _BAD_DISK.search(str(error)):
                self._files.break_seal()
                raise StoreDamaged(f"Chroma failed in {self._files.folder}: {cause}.") from error
            if access == "search" and (chromas or isinstance(error, OSError | sqlite3.Error)):
                raise StoreUnavailable(f"Chroma cannot be opened: {cause}.") from error
            if chromas:
                raise OSError(cause) from error
            raise


def _release(client: Any, slot: tuple[Path, int]) -> None:
    client.close()
    del _slots[slot]
