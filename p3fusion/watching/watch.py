"""Ingesting a tree again whenever it changes."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from p3fusion.errors import P3Error
from p3fusion.index import CodeIndex, IngestReport, Progress
from p3fusion.index.errors import IndexDeleted, NoIndex
from p3fusion.index.progress import Observer, unobserved
from p3fusion.watching.changes import Listing, at_rest, next_listing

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
    stop: threading.Event | None = None,
) -> Iterator[IngestReport]:
    """Ingest now, and after each change until `stop`. Yields the first report and each update's.

    `ingest` is `index.ingest` with any options bound. An error in the first run is raised. A later
    one is logged, and the next change tries again.
    """
    ingest, stop = ingest or index.ingest, stop or threading.Event()
    yield _catch_up(index, ingest, observer)
    update = partial(ingest, rebuild=False, take_over=False, create=False)
    look, root = partial(_listing, index), index.root
    assert root is not None, "an ingest has succeeded, so the tree is on this machine"
    # Each listing is taken before its ingest, so that an edit during the ingest is not missed.
    seen = at_rest(look, stop)
    while not stop.is_set():
        try:
            report = _catch_up(index, update, observer)
        except NoIndex as error:
            raise IndexDeleted from error
        except P3Error as error:
            log.warning("The index was not updated: %s", error)
        else:
            if report.changed or report.removed or report.embedded:
                yield report
        seen = next_listing(look, seen, root, stop)


def _listing(index: CodeIndex) -> Listing:
    try:
        return index.listing()
    except NoIndex as error:
        raise IndexDeleted from error
    except P3Error:
        # The tree cannot be read. The ingest that follows says why.
        return frozenset()


def _catch_up(
    index: CodeIndex, ingest: Callable[..., IngestReport], observer: Observer
) -> IngestReport:
    """Ingest, and start over after an edit, which so need not wait for hours of embedding."""
    while True:
        with suppress(_Outdated):
            return ingest(observer=_alert(index, observer))
        ingest = partial(ingest, create=False)


def _alert(index: CodeIndex, observer: Observer) -> Observer:
    due = time.monotonic() + _LEAST_RUN_SECONDS

    def observe(progress: Progress) -> None:
        nonlocal due
        observer(progress)
        now = time.monotonic()
        # Each run must get something done, or a file that never rests would stop all progress.
        if progress.stage == "embedding" and 0 < progress.done < progress.total and now >= due:
            if index.coverage().all_read and index.is_stale():
                raise _Outdated
            due = now + max(1, (time.monotonic() - now) / _LOOKING_SHARE)

    return observe
