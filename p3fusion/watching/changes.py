"""Which paths of a tree have changed since they were last ingested."""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from p3fusion.errors import P3Error
from p3fusion.index import CodeIndex
from p3fusion.index.errors import NoIndex
from p3fusion.source import Skipped, SourceFile
from p3fusion.watching.events import Events, events_in

_WHOLE = "."
_TICK_SECONDS = 0.1
# A branch switch or a formatter writes many files. They are one change until a pause this long.
_QUIET_SECONDS = 0.2
# A file that is written without pause must not hold back the others.
_LONGEST_CHANGE_SECONDS = 5
# Some changes raise no event: those on network mounts, or to git's own lists of what to ignore.
# So the tree is also walked unprompted, for at most this share of the time.
_UNPROMPTED_SHARE = 0.01
_LEAST_UNPROMPTED_SECONDS = 2


class Changes:
    """One thread waits for changes and ingests them. Any may ask whether the index `is_stale`.

    Events only tell where to look, so ignore rules have one reading. Each finding has a number, so
    that a path which changes again during its ingest stays on the list.
    """

    def __init__(self, index: CodeIndex) -> None:
        self._index = index
        self._lock = threading.RLock()
        self._awaited = threading.Event()
        self._events: Events | None = None
        self._watched: object = None
        self._paths = {_WHOLE: 1}
        self._found, self._tried, self._read = 1, 0, 0
        self._listing: frozenset[SourceFile | Skipped] = frozenset()
        self._walk_due = 0.0

    def is_stale(self) -> bool:
        """As `CodeIndex.is_stale`, with no walk where the system tells of every edit at once."""
        with self._lock:
            self._collect()
            found, certain = self._found, self._hears_all()
            unread = [path for path, number in self._paths.items() if number > self._read]
        if (unread or not certain) and self._index.is_stale(unread if certain else None):
            if not certain:
                self._note([_WHOLE])
            self._awaited.set()
            return True
        self._read = found
        return False

    def wait(self, stop: threading.Event) -> None:
        """Until the tree has changed and come to rest, or a caller has found the index stale."""
        while self._found == self._tried and not (stop.is_set() or self._look()):
            if self._awaited.wait(_TICK_SECONDS):
                return
        deadline = time.monotonic() + _LONGEST_CHANGE_SECONDS
        while time.monotonic() < deadline and not stop.is_set():
            found = self._found
            if self._awaited.wait(_QUIET_SECONDS) or not (self._look() or found < self._found):
                return

    @contextmanager
    def ingesting(self) -> Iterator[list[str]]:
        """The paths to ingest. They are struck off if the block succeeds."""
        with self._lock:
            if self._index.exists():
                self._collect()
            self._awaited.clear()
            paths, self._tried = list(self._paths), self._found
        yield paths
        with self._lock:
            self._paths = {path: n for path, n in self._paths.items() if n > self._tried}
            self._read = 0

    def close(self) -> None:
        with self._lock:
            if self._events:
                self._events.close()
            self._events = self._watched = None

    def _look(self) -> bool:
        """Whether events or an unprompted walk show anything new."""
        found = self._found
        try:
            self._collect()
        except NoIndex:
            raise
        except P3Error:
            # The ingest that follows says why.
            self._note([_WHOLE])
        if time.monotonic() >= self._walk_due:
            before = self._listing
            if differing := before ^ self._walk():
                self._note({each.path for each in differing})
                # Only another walk can tell whether such a change has come to rest.
                self._walk_due = self._walk_due if self._hears_all() else 0
        return self._found > found

    def _collect(self) -> None:
        with self._lock:
            # Another process may have changed the rules, and the root may be another folder by now.
            tree = self._index.tree
            watched = tree and (tree, _inode(tree.root))
            if watched != self._watched:
                self.close()
                self._events, self._watched = events_in(tree.root) if tree else None, watched
                self._note([_WHOLE])
                self._walk()
            elif self._events and (paths := self._events.read()):
                try:
                    # This also sets the watches on new folders.
                    matters = self._index.listing(paths, self._enter) or self._index.is_stale(paths)
                except P3Error:
                    paths, matters = {_WHOLE}, True
                if matters:
                    self._note(paths)

    def _walk(self) -> frozenset[SourceFile | Skipped]:
        started = time.monotonic()
        try:
            self._listing = self._index.listing(None, self._enter)
        except NoIndex:
            raise
        except P3Error:
            # The tree cannot be read. The ingest that follows says why.
            self._listing = frozenset()
        cost = time.monotonic() - started
        self._walk_due = started + max(_LEAST_UNPROMPTED_SECONDS, cost / _UNPROMPTED_SHARE)
        return self._listing

    def _hears_all(self) -> bool:
        return bool(self._events and self._events.is_complete)

    def _enter(self, folder: str) -> None:
        if events := self._events:
            events.add(folder)

    def _note(self, paths: Collection[str]) -> None:
        with self._lock:
            self._found += 1
            self._paths |= dict.fromkeys(paths, self._found)


def _inode(folder: Path) -> int | None:
    with suppress(OSError):
        return folder.stat().st_ino
    return None
