"""Copying vectors from the catalogue to the store while more are being made."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, contextmanager

from p3fusion.index.ingesting.batches import Listener
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.store import VectorStore
from p3fusion.index.storage.sync import BATCH_SIZE, StoreSync

# Seconds between flushes. Each has a fixed cost, which must not take the models' cores.
_SHORTEST_PAUSE = 2.0
_LONGEST_PAUSE = 8.0
_FLUSHING_SHARE = 0.03


@contextmanager
def storing_meanwhile(
    store: VectorStore, observer: Observer
) -> Iterator[tuple[Observer, Listener]]:
    """Store in another thread, whose failure the observer raises, and which the listener wakes.

    The two threads meet only in the catalogue, so neither waits for the other, and either can be
    cut off at any moment.
    """
    over, due, unflushed = threading.Event(), threading.Event(), 0

    def stop_if_over(_: Progress) -> None:
        if over.is_set():
            raise CancelledError

    def keep_flushing() -> None:
        pause = _SHORTEST_PAUSE
        while True:
            due.wait(pause)
            due.clear()
            if over.is_set():
                return
            started = time.monotonic()
            StoreSync(catalog, store).flush(stop_if_over)
            spent = time.monotonic() - started
            pause = min(max(spent / _FLUSHING_SHARE, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def observe(progress: Progress) -> None:
        if flushing.done():
            flushing.result()
        observer(progress)

    def listen(count: int, wanted: bool) -> None:
        nonlocal unflushed
        unflushed += count
        if wanted or unflushed >= BATCH_SIZE:
            unflushed = 0
            due.set()

    catalog = Catalog(store.directory.catalog, write=True)
    with closing(catalog), ThreadPoolExecutor(1, "p3fusion-store") as pool:
        flushing = pool.submit(keep_flushing)
        try:
            yield observe, listen
        finally:
            over.set()
            due.set()
