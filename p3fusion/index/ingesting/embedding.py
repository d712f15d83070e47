"""Embedding the catalogue's chunks a few batches at a time, and storing them meanwhile."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import numpy as np

from p3fusion.embedding.settings import Settings
from p3fusion.embedding.workers import Workers
from p3fusion.fusion.vectors import Members
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.store import VectorStore
from p3fusion.index.storage.sync import StoreSync

# A batch is sized to take this long, which is the most that a kill can cost.
_BATCH_SECONDS = 3
_SMALLEST_BATCH = 32
_LARGEST_BATCH = 512
_POLL_SECONDS = 0.1
# Seconds between flushes. Each has a fixed cost, which must not take the models' cores.
_SHORTEST_PAUSE = 2.0
_LONGEST_PAUSE = 8.0
_FLUSHING_SHARE = 0.03


def embed_chunks(
    catalog: Catalog, chunk_ids: list[int], settings: Settings, workers: Workers, observer: Observer
) -> None:
    """Embed these chunks in order. Only ids queue up; texts are read one batch at a time."""
    queue = deque(chunk_ids)
    running: dict[Future[Members], tuple[list[str], float]] = {}
    done, size = 0, _SMALLEST_BATCH
    while queue or running:
        while queue and len(running) < workers.width:
            ids = [queue.popleft() for _ in range(min(size, len(queue)))]
            entries = catalog.entries(ids).values()
            future = workers.submit([entry.chunk.embedded_text for entry in entries])
            running[future] = [entry.content_hash for entry in entries], time.monotonic()
        observer(Progress("embedding", done, len(chunk_ids)))
        for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
            hashes, started = running.pop(future)
            members = dict(zip(hashes, np.stack(future.result(), axis=1), strict=True))
            with catalog.transaction():
                catalog.vectors.add_members(members, settings)
            done += len(hashes)
            fitting = len(hashes) * _BATCH_SECONDS / max(time.monotonic() - started, 1e-3)
            size = max(_SMALLEST_BATCH, min(int(fitting), 2 * size, _LARGEST_BATCH))
    observer(Progress("embedding", done, done))


@contextmanager
def storing_meanwhile(store: VectorStore, observer: Observer) -> Iterator[Observer]:
    """Copy finished vectors to the store in another thread, whose failure the observer raises.

    The two threads meet only in the catalogue, so either can be cut off at any moment.
    """
    over = threading.Event()

    def stop_if_over(_: Progress) -> None:
        if over.is_set():
            raise CancelledError

    def keep_flushing() -> None:
        pause = _SHORTEST_PAUSE
        while not over.wait(pause):
            started = time.monotonic()
            StoreSync(catalog, store).flush(stop_if_over)
            spent = time.monotonic() - started
            pause = min(max(spent / _FLUSHING_SHARE, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def observe(progress: Progress) -> None:
        if flushing.done():
            flushing.result()
        observer(progress)

    catalog = Catalog(store.directory.catalog, write=True)
    with closing(catalog), ThreadPoolExecutor(1, "p3fusion-store") as pool:
        flushing = pool.submit(keep_flushing)
        try:
            yield observe
        finally:
            over.set()
