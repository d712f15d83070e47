"""Embedding and storing, side by side."""

import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.index.ingesting.cluster import ray_workers
from p3fusion.index.ingesting.embedding import embed_chunks
from p3fusion.index.ingesting.workers import local_workers
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.replica import Replica
from p3fusion.index.storage.store import VectorStore

# Seconds between flushes. Each has a fixed cost, which must not take the models' cores.
_SHORTEST_PAUSE = 2.0
_LONGEST_PAUSE = 8.0
_FLUSHING_SHARE = 0.03


def embed_and_store(
    catalog: Catalog,
    store: VectorStore,
    embedder: P3Embedder,
    observer: Observer,
    *,
    ray: str | None,
    switching: bool,
) -> int:
    """Embed what the catalogue lacks, while another thread copies finished vectors to the store.

    The two meet only in the catalogue, so either can be cut off at any moment. While `switching`
    to other settings, no vector goes to the collection in use. Returns how many were embedded.
    """
    settings = embedder.settings
    lacking = catalog.vectors.lacking(settings, members=switching)
    if not lacking:
        return 0
    over = threading.Event()
    place = ray_workers(ray, settings) if ray else local_workers(embedder)
    with place as workers, ThreadPoolExecutor(1, "p3fusion-store") as pool:
        flushing = None if switching else pool.submit(_keep_flushing, catalog.path, store, over)

        def checkpoint(progress: Progress) -> None:
            if flushing and flushing.done():
                flushing.result()
            observer(progress)

        try:
            return embed_chunks(catalog, lacking, settings, workers, checkpoint)
        finally:
            over.set()


def _keep_flushing(path: Path, store: VectorStore, over: threading.Event) -> None:
    def stop_if_over(_: Progress) -> None:
        if over.is_set():
            raise CancelledError

    with closing(Catalog(path)) as catalog:
        replica = Replica(catalog, store)
        pause = _SHORTEST_PAUSE
        while not over.wait(pause):
            started = time.monotonic()
            if not replica.is_settled():
                replica.flush(stop_if_over)
            spent = time.monotonic() - started
            pause = min(max(spent / _FLUSHING_SHARE, _SHORTEST_PAUSE), _LONGEST_PAUSE)
