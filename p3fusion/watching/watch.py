"""Ingesting a tree again whenever it changes."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from threading import Event

from p3fusion.errors import P3Error
from p3fusion.index import CodeIndex, IngestReport, Progress
from p3fusion.index.errors import IndexDeleted, NoIndex
from p3fusion.index.progress import Observer, unobserved
from p3fusion.watching.changes import Changes

log = logging.getLogger(__name__)

# Starting over drops the batches in flight, so an ingest first runs undisturbed for this long.
_LEAST_RUN_SECONDS = 3
# After that it looks for edits each second, but for at most this share of its time.
_LOOKING_SHARE = 0.05


class _Outdated(Exception):
    """The tree has changed under a long ingest."""


def watch(
    index: CodeIndex,
    ingest: Callable[..., IngestReport] | None = None,
    observer: Observer = unobserved,
    stop: Event | None = None,
) -> Iterator[IngestReport]:
    """Ingest now, and after each change until `stop`. Yields the first report and each update's.

    `ingest` is `index.ingest` with any options bound. An error in the first run is raised. A later
    one is logged, and the next change tries again.
    """
    with closing(Changes(index)) as changes:
        yield from follow(index, changes, ingest or index.ingest, observer, stop or Event())


def follow(
    index: CodeIndex,
    changes: Changes,
    ingest: Callable[..., IngestReport],
    observer: Observer,
    stop: Event,
) -> Iterator[IngestReport]:
    """`watch`, for a caller that keeps the `changes` from one run to the next."""
    yield _catch_up(index, changes, ingest, observer)
    update = partial(ingest, rebuild=False, take_over=False, create=False)
    while True:
        try:
            changes.wait(stop)
            if stop.is_set():
                return
            report = _update(index, changes, update, observer)
        except NoIndex as error:
            raise IndexDeleted from error
        if report and (report.changed or report.removed or report.embedded):
            yield report


def _update(
    index: CodeIndex, changes: Changes, ingest: Callable[..., IngestReport], observer: Observer
) -> IngestReport | None:
    try:
        return _catch_up(index, changes, ingest, observer)
    except NoIndex:
        raise
    except P3Error as error:
        log.warning("The index was not updated: %s", error)
        return None


def _catch_up(
    index: CodeIndex, changes: Changes, ingest: Callable[..., IngestReport], observer: Observer
) -> IngestReport:
    """Ingest, and start over after an edit, which so need not wait for hours of embedding."""
    while True:
        with suppress(_Outdated), changes.ingesting() as paths:
            return ingest(only=paths, observer=_alert(index, changes, observer))
        ingest = partial(ingest, create=False)


def _alert(index: CodeIndex, changes: Changes, observer: Observer) -> Observer:
    due = time.monotonic() + _LEAST_RUN_SECONDS

    def observe(progress: Progress) -> None:
        nonlocal due
        observer(progress)
        now = time.monotonic()
        # Each run must get something done, or a file that never rests would stop all progress.
        if progress.stage == "embedding" and 0 < progress.done < progress.total and now >= due:
            if index.coverage().all_read and changes.is_stale():
                raise _Outdated
            due = now + max(1, (time.monotonic() - now) / _LOOKING_SHARE)

    return observe
