"""All that differs on a server, where one machine writes a collection and others follow it."""

from dataclasses import dataclass

from p3fusion.errors import P3Error
from p3fusion.index.errors import StoreMissing
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.store import VectorStore


@dataclass(frozen=True)
class Sharing:
    store: VectorStore

    @property
    def on_server(self) -> bool:
        return self.store.directory.store_folder is None

    def follows(self, catalog: Catalog) -> bool:
        """Whether the catalogue only mirrors a collection that another machine writes."""
        return self.on_server and catalog.manifest.writer != self.store.directory.writer

    def is_behind(self, catalog: Catalog, *, quick: bool = False) -> bool:
        """Whether another machine has written, or dropped its collection, since we last looked."""
        if not self.on_server:
            return False
        try:
            stamp = self.store.stamp(quick=quick)
        except StoreMissing:
            return self.follows(catalog)
        return stamp.manifest.writer != self.store.directory.writer and stamp != catalog.stamp

    def require_not_taken_over(self, catalog: Catalog) -> None:
        if self.is_behind(catalog):
            raise P3Error(
                "another machine has taken over the collection on "
                f"{self.store.directory.address}.\n"
                "To take it back, run `p3fusion ingest --take-over`."
            )

    def refuse_keyword_only(self) -> None:
        if self.on_server:
            raise P3Error("a server holds only embedded chunks. Leave out --keyword-only or --db.")
