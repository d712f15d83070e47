"""What surrounds a ranking: the right embedder before it, and the files' present state after it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.options import ModelOptions
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.index.choice import require_same_calibration, require_same_models
from p3fusion.index.freshness import refreshed
from p3fusion.index.query import Hit, Query
from p3fusion.index.searching.dense import DenseSearch
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.keeper import Keeper
from p3fusion.index.storage.store import Nearest, VectorStore

Ranking = Callable[[Query, Catalog, Nearest, P3Embedder], list[Hit]]


class Answerer:
    def __init__(self, keeper: Keeper, store: VectorStore, choice: ModelOptions) -> None:
        self._keeper = keeper
        self._store = store
        self._choice = choice
        self._embedders: dict[Settings, P3Embedder] = {}
        self._cold = True

    def answer(self, query: Query, catalog: Catalog, rank: Ranking) -> list[Hit]:
        embedder = self.embedder(catalog)
        if query.mode != "keyword" and not (
            catalog.get("refilling") or catalog.coverage().embedded
        ):
            if query.mode == "dense" or query.steering:
                raise P3Error("nothing is embedded yet. Run `p3fusion ingest`, or let it go on.")
            query = replace(query, mode="keyword")
        dense = DenseSearch(catalog, self._store, embedder, self._keeper.follows(catalog))
        with ThreadPoolExecutor(1, "p3fusion-warm") as beside:
            if query.mode != "keyword" and self._cold and dense.needs_store(query.scope):
                self._cold = False
                beside.submit(self._warm_store)
            hits = rank(query, catalog, dense, embedder)
        if self.embedder(catalog).settings != embedder.settings:
            # The index changed its pair or calibration in the middle of this search.
            return self.answer(query, catalog, rank)
        tree = self._keeper.tree(catalog)
        return refreshed(hits, catalog, tree) if tree else hits

    def embedder(self, catalog: Catalog) -> P3Embedder:
        """The embedder for the vectors that the index holds now."""
        if known := self._embedders.get(catalog.manifest.settings):
            return known
        stored = catalog.recovered_settings()
        embedder = P3Embedder.from_settings(Settings.chosen(self._choice, stored))
        if not catalog.vectors.is_empty():
            require_same_models(stored, embedder.settings, self._store.address)
            require_same_calibration(stored, embedder.settings, self._store.address)
            self._embedders[stored] = embedder
        return embedder

    def _warm_store(self) -> None:
        """Open the store while the models load. The search itself meets and handles any error."""
        with self._store.open():
            pass
