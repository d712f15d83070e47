"""Embedding the catalogue's chunks, a few batches at a time."""

import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait

import numpy as np

from p3fusion.embedding.settings import Settings
from p3fusion.fusion.vectors import Members
from p3fusion.index.ingesting.workers import Workers
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage.catalog import Catalog

# A batch is sized to take this long, which is the most that a kill can cost.
_BATCH_SECONDS = 3
_SMALLEST_BATCH = 32
_LARGEST_BATCH = 512
_POLL_SECONDS = 0.1


def embed_chunks(
    catalog: Catalog, chunk_ids: list[int], settings: Settings, workers: Workers, observer: Observer
) -> int:
    """Embed these chunks in order, and say how many there were.

    Only ids queue up; texts are read one batch at a time.
    """
    queue = deque(chunk_ids)
    total = len(queue)
    running: dict[Future[Members], tuple[list[str], float]] = {}
    done = 0
    size = _SMALLEST_BATCH
    while queue or running:
        while queue and len(running) < workers.width:
            ids = [queue.popleft() for _ in range(min(size, len(queue)))]
            entries = catalog.entries(ids).values()
            future = workers.submit([entry.chunk.embedded_text for entry in entries])
            running[future] = [entry.content for entry in entries], time.monotonic()
        observer(Progress("embedding", done, total))
        for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
            contents, started = running.pop(future)
            _keep(catalog, settings, contents, future.result())
            done += len(contents)
            fitting = len(contents) * _BATCH_SECONDS / max(time.monotonic() - started, 1e-3)
            size = max(_SMALLEST_BATCH, min(int(fitting), 2 * size, _LARGEST_BATCH))
    observer(Progress("embedding", done, done))
    return done


def _keep(catalog: Catalog, settings: Settings, contents: list[str], members: Members) -> None:
    with catalog.transaction():
        both = np.stack(members, axis=1)
        catalog.vectors.add_members(dict(zip(contents, both, strict=True)), settings)
