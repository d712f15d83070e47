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
        return self._recovering(lambda: self.try_write(action, create=create))

    def try_write(
        self, action: Callable[[Catalog], T], *, create: bool = False, quick: bool = False
    ) -> T:
        """`write` without recovery. If `quick`, it does not wait for another writer."""
        # The connection is also how `_recovering` tells a damaged file from its successor.
        if self._connection() is None and not create:
            self._require_collection()
        with self._directory.writing(quick=quick), closing(self._writable(create)) as catalog:
            first = catalog.is_blank()
            try:
                result = action(catalog)
            except Exception as error:
                catalog.require_current()
                if first and isinstance(error, P3Error) and catalog.vectors.is_empty():
                    self._discard(catalog)
                raise
            catalog.require_current()
            return result

    def close(self) -> None:
        self._local, self._overlay = threading.local(), None

    def _readable(self) -> Catalog:
        if self._overlay and self._overlay.is_current():
            return self._overlay
        catalog = self._connection()
        try:
            old = catalog is None or catalog.version < FORMAT_VERSION
            if old or (catalog and self._sharing.is_behind(catalog, quick=True)):
                self.try_write(lambda _: None, quick=catalog is not None)
        except CANNOT_WRITE as error:
            if catalog is None:
                raise
            if self._warned_at != catalog.state.revision:
                self._warned_at = catalog.state.revision
                log.warning("Searching the index as it was last seen: %s.", cause_of(error))
        if (catalog := self._connection()) is None:
            raise IndexDeleted
        if catalog.version < FORMAT_VERSION:
            catalog = Catalog(catalog.path, overlay=True)
            catalog.migrate()
            self._overlay = catalog
        return catalog

    def _writable(self, create: bool) -> Catalog:
        """Migrated, and with all that only the store has."""
        catalog = self._opened()
        try:
            if catalog.is_blank() or self._sharing.is_behind(catalog):
                StoreSync(catalog, self._store).restore()
        except P3Error as error:
            if not isinstance(error, StoreDamaged):
                if catalog.is_blank():
                    self._discard(catalog)
                raise
            if not (create and catalog.is_blank()):
                self._discard(catalog)
                if not create:
                    raise self._no_index(error) from error
                return self._opened()
        return catalog

    def _opened(self) -> Catalog:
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
            try:
                catalog = self._local.catalog = Catalog(self._directory.catalog)
            except (FileNotFoundError, NotADirectoryError):
                return None
        return None if catalog.is_blank() else catalog

    def _discard(self, catalog: Catalog | None) -> None:
        if catalog:
            catalog.close()
        self._local.catalog = self._overlay = None
        self._directory.delete_catalog()

    def _require_collection(self) -> None:
        try:
            self._store.stamp()
        except StoreDamaged as damage:
            raise self._no_index(damage) from None

    def _no_index(self, damage: StoreDamaged) -> NoIndex:
        name, address = self._directory.name, self._directory.address
        if not isinstance(damage, StoreMissing):
            return NoIndex(f"{damage}\nNo catalogue is left to repair it. Run `p3fusion ingest`.")
        if others := sorted((damage.others | self._directory.collections()) - {name}):
            return NoIndex(
                f'the index in {address} is not in the collection "{name}", but in '
                f"{' or '.join(others)}.\nName it with --collection."
            )
        return NoIndex(
            f"there is no index in {address}.\n"
            "Run `p3fusion ingest` on the folder to search, or name an index with --db."
        )

    def _recovering(self, attempt: Callable[[], T]) -> T:
        try:
            try:
                return attempt()
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                catalog = getattr(self._local, "catalog", None)
                with self._directory.writing():
                    # Another process may have changed or replaced it meanwhile.
                    if catalog is None or catalog.is_current():
                        log.warning("%s is damaged: %s.", self._directory.catalog, error)
                        self._discard(catalog)
                return attempt()
        except (sqlite3.DatabaseError, OSError) as error:
            raise P3Error(
                f"cannot use the index in {self._directory.folder}: {error}.\nCheck that the disk "
                "has room and can be written to, or name another place with --db. "
                "Finished work is kept."
            ) from error
