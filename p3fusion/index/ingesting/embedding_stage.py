"""The part of an ingest that runs the models: getting them ready, feeding them, and storing."""

from contextlib import ExitStack
from functools import cached_property

from p3fusion.embedding.cluster import ray_workers
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.encoders.loading import runs_on_gpu
from p3fusion.embedding.workers import local_workers
from p3fusion.index.ingesting.batches import Batches
from p3fusion.index.ingesting.loading import ModelLoading
from p3fusion.index.ingesting.reading import usable_cores
from p3fusion.index.ingesting.storing import storing_meanwhile
from p3fusion.index.progress import Observer
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.store import VectorStore

# With fewer, storing would slow the reading that feeds the models.
_CORES_FOR_BOTH = 8


class EmbeddingStage(ExitStack):
    """It starts nothing before there is work, and stops its workers on exit.

    Without a `store`, vectors only go to the catalogue.
    """

    def __init__(
        self,
        catalog: Catalog,
        store: VectorStore | None,
        embedder: P3Embedder,
        observer: Observer,
        ray: str | None = None,
    ) -> None:
        super().__init__()
        self._catalog = catalog
        self._store = store
        self._embedder = embedder
        self._observer = observer
        self._ray = ray
        self._loading = ModelLoading(embedder)
        self._last_id = 0

    def beside_reading(self) -> None:
        """Get on without waiting, in a catalogue that began with no vectors.

        Models that would take the readers' cores are only loaded, so that keywords come first.
        """
        if not self._ray:
            loaded = self._loading.start()
            self._loading.report(self._observer)
            if not loaded.done() or loaded.exception() or not runs_on_gpu(self._embedder.settings):
                return
        if ids := self._catalog.new_contents(self._last_id):
            self._last_id = ids[-1]
            self._batches.add(ids)
        if usable_cores() >= _CORES_FOR_BOTH:
            self._start_storing()
        self._batches.advance()

    def embed(self, ids: list[int]) -> int:
        """Embed these chunks too, and wait for all. Returns how many texts that was."""
        if not (ids or self._last_id):
            return 0
        self._batches.add(ids)
        self._start_storing()
        return self._batches.finish()

    @cached_property
    def _batches(self) -> Batches:
        settings, observer = self._embedder.settings, self._observer
        if self._ray:
            workers = self.enter_context(ray_workers(self._ray, settings))
        else:
            self._loading.finish(observer)
            workers = self.enter_context(local_workers(self._embedder))
        return Batches(self._catalog, settings, workers, observer)

    def _start_storing(self) -> None:
        if store := self._store:
            batches, self._store = self._batches, None
            storing = storing_meanwhile(store, self._observer)
            batches.observer, batches.listener = self.enter_context(storing)
