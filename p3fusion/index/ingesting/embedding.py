"""Embedding the catalogue's chunks a few batches at a time, what searches ask about first."""

import time
from collections import OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

import numpy as np

from p3fusion.embedding.settings import Settings
from p3fusion.embedding.workers import Workers
from p3fusion.fusion.vectors import Members
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage.catalog import Catalog

# The work in flight is sized to take this long, which is the most that a kill can cost, and that
# a search's chunks wait for their turn.
_BATCH_SECONDS = 2
_SMALLEST_BATCH = 16
_LARGEST_BATCH = 512
# Workers that make short work of the largest batch get up to this many each, so that they go on
# while the catalogue is slow.
_DEEPEST_QUEUE = 4
_POLL_SECONDS = 0.1

# Told how many vectors have reached the catalogue, and whether a search waits for them.
Listener = Callable[[int, bool], None]


@dataclass(frozen=True)
class _Batch:
    hashes: list[str]
    wanted: bool
    started: float


class _Queue:
    """Chunk ids in their own order, except that the wanted ones go first."""

    def __init__(self, catalog: Catalog, ids: list[int]) -> None:
        self._catalog = catalog
        self._left = OrderedDict.fromkeys(ids)
        self._asked: list[int] = []
        self._wanted: deque[int] = deque()

    def __bool__(self) -> bool:
        return bool(self._left)

    def take(self, size: int) -> tuple[list[int], bool]:
        """Up to `size` ids, and whether a search wants any of them."""
        if (asked := self._catalog.wanted.read()) is not self._asked:
            # One chunk stands in the queue for all that have its text.
            copies = self._catalog.copies_of(asked)
            self._asked, self._wanted = asked, deque(id_ for id_ in copies if id_ in self._left)
        ids = [self._wanted.popleft() for _ in range(min(size, len(self._wanted)))]
        for id_ in ids:
            del self._left[id_]
        others = min(size - len(ids), len(self._left))
        return ids + [self._left.popitem(last=False)[0] for _ in range(others)], bool(ids)


def embed_chunks(
    catalog: Catalog,
    chunk_ids: list[int],
    settings: Settings,
    workers: Workers,
    observer: Observer,
    listener: Listener = lambda *_: None,
) -> None:
    """Embed these chunks. Only ids queue up; texts are read one batch at a time."""
    queue, running = _Queue(catalog, chunk_ids), dict[Future[Members], _Batch]()
    done, size, depth = 0, _SMALLEST_BATCH, 1
    while queue or running:
        while queue and len(running) < depth * workers.width:
            ids, wanted = queue.take(size)
            entries = catalog.entries(ids).values()
            batch = _Batch([entry.content_hash for entry in entries], wanted, time.monotonic())
            running[workers.submit([entry.chunk.embedded_text for entry in entries])] = batch
        observer(Progress("embedding", done, len(chunk_ids)))
        # One at a time, so that each is replaced before the next is written.
        finished = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
        if future := next((each for each in running if each in finished), None):
            batch = running.pop(future)
            seconds = max(time.monotonic() - batch.started, 1e-3)
            members = dict(zip(batch.hashes, np.stack(future.result(), axis=1), strict=True))
            with catalog.transaction():
                catalog.vectors.add_members(members, settings)
            listener(len(members), batch.wanted)
            done += len(members)
            fitting = int(depth * len(members) * _BATCH_SECONDS / seconds)
            size = max(_SMALLEST_BATCH, min(fitting, 2 * size, _LARGEST_BATCH))
            depth = max(1, min(fitting // _LARGEST_BATCH, depth + 1, _DEEPEST_QUEUE))
    observer(Progress("embedding", done, done))
