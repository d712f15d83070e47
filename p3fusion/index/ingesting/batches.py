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

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._added: set[int] = set()
        self._left: OrderedDict[int, None] = OrderedDict()
        self._asked: list[int] = []
        self._wanted: deque[int] = deque()

    def __bool__(self) -> bool:
        return bool(self._left)

    @property
    def total(self) -> int:
        return len(self._added)

    def add(self, ids: list[int]) -> None:
        """Those that were added before are passed over."""
        self._left.update((id_, None) for id_ in ids if id_ not in self._added)
        self._added.update(ids)
        self._asked = []  # to be looked at again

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


class Batches:
    """Keeps `workers` fed. Only ids queue up; texts are read one batch at a time."""

    def __init__(
        self, catalog: Catalog, settings: Settings, workers: Workers, observer: Observer
    ) -> None:
        self._catalog = catalog
        self._settings = settings
        self._workers = workers
        self.observer = observer
        self.listener: Listener = lambda *_: None
        self._queue = _Queue(catalog)
        self._running: dict[Future[Members], _Batch] = {}
        self._done, self._size, self._depth = 0, _SMALLEST_BATCH, 1

    def add(self, ids: list[int]) -> None:
        self._queue.add(ids)

    def advance(self) -> None:
        """Record and replace the batches that are finished now."""
        while self._step(0):
            pass

    def finish(self) -> int:
        """Wait for all, and say how many texts were embedded."""
        while self._queue or self._running:
            self._step(_POLL_SECONDS)
        self.observer(Progress("embedding", self._done, self._done))
        return self._done

    def _step(self, patience: float) -> bool:
        """Record one batch at most, so that each is replaced before the next is written."""
        while self._queue and len(self._running) < self._depth * self._workers.width:
            ids, wanted = self._queue.take(self._size)
            entries = self._catalog.entries(ids).values()
            batch = _Batch([entry.content_hash for entry in entries], wanted, time.monotonic())
            self._running[self._workers.submit([e.chunk.embedded_text for e in entries])] = batch
        self.observer(Progress("embedding", self._done, self._queue.total))
        finished = wait(self._running, patience, FIRST_COMPLETED).done
        if future := next((each for each in self._running if each in finished), None):
            self._record(self._running.pop(future), future.result())
        return future is not None

    def _record(self, batch: _Batch, vectors: Members) -> None:
        seconds = max(time.monotonic() - batch.started, 1e-3)
        members = dict(zip(batch.hashes, np.stack(vectors, axis=1), strict=True))
        with self._catalog.transaction():
            self._catalog.vectors.add_members(members, self._settings)
        self.listener(len(members), batch.wanted)
        self._done += len(members)
        fitting = int(self._depth * len(members) * _BATCH_SECONDS / seconds)
        self._size = max(_SMALLEST_BATCH, min(fitting, 2 * self._size, self._workers.batch))
        self._depth = max(1, min(fitting // self._workers.batch, self._depth + 1, _DEEPEST_QUEUE))
