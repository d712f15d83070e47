"""Handing out a sound catalogue: migrated, up to date with a server, or restored from the store."""

import logging
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from p3fusion.errors import P3Error, cause_of
from p3fusion.index.errors import (
    IndexDeleted,
    NoIndex,
    StoreDamaged,
    StoreMissing,
    StoreUnavailable,
)
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.manifest import FORMAT_VERSION
from p3fusion.index.storage.sharing import Sharing
from p3fusion.index.storage.sqlite import is_damage
from p3fusion.index.storage.store import VectorStore
from p3fusion.index.storage.sync import StoreSync

log = logging.getLogger(__name__)

T = TypeVar("T")

# What keeps a search from tidying up, and must not keep it from answering.
CANNOT_WRITE = (OSError, sqlite3.OperationalError, StoreUnavailable)


class CatalogConnections:
    """A reading connection for each thread, and a new one for each write."""

    def __init__(self, store: VectorStore) -> None:
        self._store = store
        self._directory = store.directory
        self._sharing = Sharing(store)
        self._local = threading.local()
        self._overlay: Catalog | None = None
        self._warned_at = ""

    def read(self, action: Callable[[Catalog], T]) -> T:
        """The result of `action` on the catalogue. `NoIndex` if there is none."""
        return self._recovering(lambda: action(self._readable()))

    def write(self, action: Callable[[Catalog], T], *, create: bool = False) -> T:
        """The same under the writer's lock. With `create`, on a blank one if there is none."""

        def attempt() -> T:
            self._connection()  # by which `_delete_damaged` tells this file from a later one
            return self.try_write(action, create=create)

        return self._recovering(attempt)

    def try_write(
        self, action: Callable[[Catalog], T], *, create: bool = False, quick: bool = False
    ) -> T:
        """`write` without recovery. If `quick`, it does not wait for another writer."""
        directory = self._directory
        if not (create or directory.catalog.exists()):
            self._require_collection()
        with directory.writing(quick=quick):
            with closing(self._writable()) as catalog:
                if self._fetched(catalog):
                    return self._watched(action, catalog, first=False)
                if create and catalog.is_blank():
                    return self._watched(action, catalog, first=True)
            directory.delete_catalog()
            if not create:
                self._require_collection(unreadable=True)
            with closing(self._writable()) as catalog:
                return self._watched(action, catalog, first=True)

    def close(self) -> None:
        self._local, self._overlay = threading.local(), None

    def _readable(self) -> Catalog:
        catalog = self._connection()
        if catalog is None:
            self._require_collection()
            self.try_write(lambda _: None)
        elif not (self._overlay and self._overlay.is_current()):
            try:
                if catalog.version < FORMAT_VERSION or self._sharing.is_behind(catalog, quick=True):
                    self.try_write(lambda _: None, quick=True)
            except CANNOT_WRITE as error:
                if self._warned_at != catalog.state.revision:
                    self._warned_at = catalog.state.revision
                    log.warning("Searching the index as it was last seen: %s.", cause_of(error))
        if (catalog := self._connection()) is None:
            raise IndexDeleted
        if catalog.version == FORMAT_VERSION:
            return catalog
        if not (self._overlay and self._overlay.is_current()):
            overlay = Catalog(catalog.path, overlay=True)
            overlay.migrate()
            self._overlay = overlay
        return self._overlay

    def _writable(self) -> Catalog:
        if not self._directory.catalog.exists():
            # The log of a catalogue that was deleted would be replayed into the new one.
            self._directory.delete_catalog()
            self._directory.catalog.touch()
        catalog = Catalog(self._directory.catalog, write=True)
        catalog.migrate()
        return catalog

    def _connection(self) -> Catalog | None:
        catalog: Catalog | None = getattr(self._local, "catalog", None)
        if catalog is None or not catalog.is_current():
            self._local.catalog = None
            if not self._directory.catalog.exists():
                return None
            catalog = self._local.catalog = Catalog(self._directory.catalog)
        return None if catalog.is_blank() else catalog

    def _fetched(self, catalog: Catalog) -> bool:
        """Take from the store what only it has. False if that leaves no index."""
        if catalog.is_blank() or self._sharing.is_behind(catalog):
            try:
                self._store.stamp()
                if catalog.is_blank():
                    log.info("Restoring the catalogue from %s.", self._directory.address)
                StoreSync(catalog, self._store).restore()
            except StoreDamaged:
                return False
            except P3Error:
                if catalog.is_blank():
                    self._discard(catalog)
                raise
        return True

    def _watched(self, action: Callable[[Catalog], T], catalog: Catalog, *, first: bool) -> T:
        try:
            result = action(catalog)
        except Exception as error:
            if not catalog.is_current():
                raise IndexDeleted from error
            if first and isinstance(error, P3Error) and catalog.vectors.is_empty():
                self._discard(catalog)
            raise
        if not catalog.is_current():
            raise IndexDeleted
        return result

    def _discard(self, catalog: Catalog | None) -> None:
        if catalog:
            catalog.close()
        self._local.catalog = None
        self._directory.delete_catalog()

    def _require_collection(self, *, unreadable: bool = False) -> None:
        """Raise `NoIndex` unless there is a collection to restore a catalogue from."""
        name, address = self._directory.name, self._directory.address
        try:
            self._store.stamp()
            if unreadable:
                raise StoreDamaged(f"The collection in {address} cannot be read.")
        except StoreMissing as missing:
            if others := sorted((missing.others | self._directory.collections()) - {name}):
                raise NoIndex(
                    f'{address} has no index in the collection "{name}", but in: '
                    f"{', '.join(others)}.\nName one with --collection."
                ) from None
            raise NoIndex(
                f"there is no index in {address}.\n"
                "Run `p3fusion ingest` on the folder to search, or name an index with --db."
            ) from None
        except StoreDamaged as damage:
            raise NoIndex(
                f"{damage}\nThere is no catalogue to repair it from. Run `p3fusion ingest`."
            ) from damage

    def _recovering(self, attempt: Callable[[], T]) -> T:
        try:
            try:
                return attempt()
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                self._delete_damaged(error)
                return attempt()
        except (sqlite3.DatabaseError, OSError) as error:
            raise P3Error(
                f"cannot use the index in {self._directory.folder}: {error}.\nCheck that the disk "
                "has room and can be written to, or name another place with --db. "
                "Finished work is kept."
            ) from error

    def _delete_damaged(self, error: sqlite3.DatabaseError) -> None:
        catalog = getattr(self._local, "catalog", None)
        with self._directory.writing():
            # Another process may have changed or replaced it meanwhile.
            if catalog is None or catalog.is_current():
                log.warning("The catalogue %s is damaged: %s.", self._directory.catalog, error)
                self._discard(catalog)
