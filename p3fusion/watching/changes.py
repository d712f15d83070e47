"""Waiting for a tree to change."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

import watchfiles

from p3fusion.source import Skipped, SourceFile

Listing = frozenset[SourceFile | Skipped]

log = logging.getLogger(__name__)

# A branch switch or a formatter writes many files. They are one change until a pause this long.
_QUIET_SECONDS = 0.2
# A file that is written without pause must not hold back the others.
_LONGEST_CHANGE_SECONDS = 5
# Some changes raise no event: those on network mounts, and in folders that held nothing to index.
# So the tree is also walked unprompted, for at most this share of the time.
_UNPROMPTED_SHARE = 0.01
_LEAST_UNPROMPTED_SECONDS = 2
# These systems watch a whole tree at no cost. Elsewhere each folder is a watch, from a limited
# supply, and a recursive one would take in `node_modules` and follow links out of the tree.
_RECURSIVE = sys.platform in ("darwin", "win32")


def next_listing(
    look: Callable[[], Listing], seen: Listing, root: Path, stop: threading.Event
) -> Listing:
    """What `look` gives once it differs from `seen` and has come to rest; `seen` after `stop`.

    Events only prompt a look, so ignore rules have one reading and a lost event loses nothing.
    """
    due = 0.0
    for prompted in _ticks(_folders(root, seen), stop):
        if prompted or time.monotonic() >= due:
            started = time.monotonic()
            if look() != seen:
                return at_rest(look, stop)
            cost = time.monotonic() - started
            due = started + max(_LEAST_UNPROMPTED_SECONDS, cost / _UNPROMPTED_SHARE)
    return seen


def at_rest(look: Callable[[], Listing], stop: threading.Event) -> Listing:
    """What `look` gives once it has stopped changing."""
    listing = look()
    deadline = time.monotonic() + _LONGEST_CHANGE_SECONDS
    while time.monotonic() < deadline and not stop.wait(_QUIET_SECONDS):
        previous, listing = listing, look()
        if listing == previous:
            break
    return listing


def _folders(root: Path, listing: Listing) -> list[Path]:
    if _RECURSIVE:
        return [root]
    holders = {PurePosixPath(file.path).parent for file in listing if isinstance(file, SourceFile)}
    folders = {root, *(root / above for each in holders for above in (each, *each.parents))}
    return [folder for folder in folders if folder.is_dir()]


def _ticks(folders: list[Path], stop: threading.Event) -> Iterator[bool]:
    """Whether there was an event, several times a second until `stop`."""
    try:
        for events in watchfiles.watch(
            *folders,
            watch_filter=lambda _, path: ".p3fusion" not in Path(path).parts,
            recursive=_RECURSIVE,
            stop_event=stop,
            rust_timeout=int(1000 * _QUIET_SECONDS),
            yield_on_timeout=True,
        ):
            yield bool(events)
    except (OSError, RuntimeError) as error:
        log.warning("The system reports no edits (%s), so they are noticed later.", error)
        while not stop.wait(_QUIET_SECONDS):
            yield False
