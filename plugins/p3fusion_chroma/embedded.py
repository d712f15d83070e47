"""Chroma in this process, made safe to share with others and to kill.

Left alone, two writers lose vectors, a reader can crash beside a writer, and a kill can tear the
graph file. Chroma rewrites that file in place when it opens, so even a reader takes the lock.
"""

from __future__ import annotations

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from p3fusion.errors import P3Error
from p3fusion.index.errors import StoreDamaged
from p3fusion.index.storage.locks import store_lock
from p3fusion_chroma.client import Client
from p3fusion_chroma.files import DATABASE, Files, database_is_sound, sweep, vacuum
from p3fusion_chroma.seal import Seal
from p3fusion_chroma.trial import graph_loads

if TYPE_CHECKING:
    from p3fusion_chroma.records import Records

_BAD_DISK = re.compile(r"disk is full|disk i/o|no space|too large|readonly|denied|locked", re.I)


class EmbeddedStore:
    """The collection `name` in `folder`. Only a folder that is `ours` is ever deleted."""

    def __init__(self, folder: Path, name: str, home: Path, *, ours: bool) -> None:
        self.folder = folder
        self.address = str(home if ours else folder)
        self._name = name
        self._ours = ours
        self._lock = store_lock(home)
        self._seal = home / f"{name}.seal"
        self._client: Client | None = None
        self._suspect = False

    def exists(self) -> bool:
        return (self.folder / DATABASE).exists()

    def untouched(self) -> bool:
        with self._lock.held(), suppress(StoreDamaged):
            seal = self._inspect()
            return self.exists() and bool(seal.visitor) and not (seal.busy or seal.suspect)
        return False

    def suspect(self) -> bool:
        return self._suspect

    @contextmanager
    def open(self, *, write: bool = False) -> Iterator[Records]:
        with self._lock.held(), self._translated():
            seal = self._inspect()
            self._suspect = seal.suspect
            client = self._warm_client(seal, write)
            if client and not write:
                yield client.records
                return
            client = client or self._reopen()
            records = client.records
            client.generation = uuid.uuid4().hex if write else seal.generation
            replace(seal, generation=client.generation, busy=True).write(self._seal)
            if records.stamp():
                self._load_graph(records, seal)
            try:
                yield records
            except BaseException as error:
                if not _is_chromas(error):
                    self._reseal(seal, client, suspect=seal.suspect)
                raise
            self._reseal(seal, client, suspect=seal.suspect and not write)

    def discard(self) -> None:
        with self._lock.held(), self._translated():
            self._client = None
            if self.exists() and not database_is_sound(self.folder):
                if not self._ours:
                    raise P3Error(
                        f"{self.folder / DATABASE} is damaged, and may hold collections of other "
                        "programs.\nMove it away; this index is then restored from its catalogue."
                    )
                shutil.rmtree(self.folder)
            if self.exists():
                self._reopen().records.drop()
                sweep(self.folder)
            self._seal.unlink(missing_ok=True)

    def close(self) -> None:
        self._client = None

    def _inspect(self) -> Seal:
        """The seal, brought up to date with what has happened to the files since."""
        seal = Seal.read(self._seal)
        files = Files.at(self.folder, self._name, seal.files)
        rewritten = files.graph != seal.files.graph
        # A kill in a new collection's first flush leaves a graph that loads, with records lost.
        if seal.busy and rewritten and files.graph:
            raise StoreDamaged(f"A write to the collection in {self.address} was cut short.")
        if files == seal.files:
            return seal
        if rewritten or files.database[:1] != seal.files.database[:1]:
            return Seal(files, uuid.uuid4().hex, suspect=rewritten or seal.suspect)
        # Another collection or program has used the database; the graph in memory still holds.
        if self._client:
            self._client.look_again()
        return replace(seal, files=files, visitor="")

    def _reseal(self, before: Seal, client: Client, *, suspect: bool) -> None:
        files = Files.at(self.folder, self._name, Files())
        if files.segment != before.files.segment:
            sweep(self.folder)
            if self._ours and before.files.segment:
                vacuum(self.folder)
                files = Files.at(self.folder, self._name, Files())
        Seal(files, client.generation, client.name, suspect=suspect).write(self._seal)

    def _load_graph(self, records: Records, seal: Seal) -> None:
        """Now rather than at the first query, because the seal is busy and would show a kill."""
        doubtful = seal.suspect and not seal.visitor and seal.files.flushed
        if doubtful and not graph_loads(self.folder, self._name):
            raise StoreDamaged(f"The collection in {self.address} is damaged.")
        records.count()

    def _warm_client(self, seal: Seal, write: bool) -> Client | None:
        """A writer must also have seen what other readers did to the files as they opened them."""
        client = self._client
        if client is None or client.generation != seal.generation:
            return None
        return client if not write or client.name == seal.visitor else None

    def _reopen(self) -> Client:
        self._client = None
        client = self._client = Client(self.folder, self._name)
        return client

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._client = None
            if not _is_chromas(error):
                raise
            if _BAD_DISK.search(str(error)):
                raise OSError(str(error)) from error
            raise StoreDamaged(f"Chroma failed in {self.address}: {error}.") from error


def _is_chromas(error: BaseException) -> bool:
    from chromadb.errors import ChromaError

    # A panic in Chroma's Rust code is no `Exception`, and its class cannot be imported.
    return isinstance(error, ChromaError) or type(error).__name__ == "PanicException"
