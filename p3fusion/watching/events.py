"""What the system tells of changes in a tree."""

import logging
import sys
import threading
from collections import deque
from pathlib import Path
from typing import Protocol

log = logging.getLogger(__name__)

UNREPORTED = "The system reports no edits (%s), so they are noticed later."
_STEP_MILLISECONDS = 20


class Events(Protocol):
    """`is_complete` says that `read` tells of every edit that was saved before the call."""

    is_complete: bool

    def add(self, folder: str) -> None:
        """Report what happens in this folder from now on. It is named as a walk names it."""

    def read(self) -> set[str]:
        """The paths that changed since the last call, at once. "." stands for any."""

    def close(self) -> None: ...


def events_in(root: Path) -> Events:
    if sys.platform == "linux":
        from p3fusion.watching.inotify import Inotify

        events: Events = Inotify(root)
    else:
        events = LateEvents(root)
    return events


class LateEvents:
    """macOS and Windows watch a whole tree at no cost, but report an edit some time after it."""

    is_complete = False

    def __init__(self, root: Path) -> None:
        self._paths: deque[str] = deque()
        self._closed = threading.Event()
        self._listener = threading.Thread(target=self._listen, args=[root], daemon=True)
        self._listener.start()

    def add(self, folder: str) -> None:
        pass

    def read(self) -> set[str]:
        return {self._paths.popleft() for _ in range(len(self._paths))}

    def close(self) -> None:
        self._closed.set()
        self._listener.join()

    def _listen(self, root: Path) -> None:
        import watchfiles

        try:
            for events in watchfiles.watch(
                root, watch_filter=None, step=_STEP_MILLISECONDS, stop_event=self._closed
            ):
                named = (Path(path) for _, path in events)
                inside = (path.relative_to(root) for path in named if root in path.parents)
                self._paths.extend(path.as_posix() for path in inside if not _is_noise(path))
        except (OSError, RuntimeError) as error:
            log.warning(UNREPORTED, error)


def _is_noise(path: Path) -> bool:
    """git and the index write their own files all the time."""
    return not {".git", ".p3fusion"}.isdisjoint(path.parts)
