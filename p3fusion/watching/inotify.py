"""Linux's events, read straight from the kernel.

The kernel queues an event before the write returns, so an empty queue proves that nothing has
changed. watchfiles cannot show that: it reads the queue in a thread of its own, and does not pass
on that events were lost.
"""

import ctypes
import errno
import logging
import os
import struct
import threading
from contextlib import suppress
from pathlib import Path

from p3fusion.watching.events import UNREPORTED

log = logging.getLogger(__name__)

_EVENT = struct.Struct("iIII")
# From inotify(7): modified, attributes, closed after writing, moved from and to, created, deleted.
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
_ONLY_FOLDER = 0x1000000
_WATCH_ENDED = 0x8000
_READ_SIZE = 1 << 16
# From statfs(2): ext4, XFS, Btrfs, tmpfs, overlay, ZFS, F2FS, bcachefs. Any other file system may
# be written by another machine, of which this kernel hears nothing.
_LOCAL = frozenset(
    {0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010, 0xCA451A4E}
)
# The folder above reports when any of these ends.
_OUT_OF_REACH = errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ENAMETOOLONG

_libc = ctypes.CDLL(None, use_errno=True)


class Inotify:
    """`Events` with a watch on each folder, of which the system has a limited supply."""

    def __init__(self, root: Path) -> None:
        self.is_complete = True
        self._root = root
        self._folders: dict[int, str] = {}
        self._lock = threading.Lock()
        self._queue: int = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._queue < 0:
            self._fail(ctypes.get_errno())

    def add(self, folder: str) -> None:
        path = os.fsencode(self._root / folder)
        with self._lock:
            if (watch := _libc.inotify_add_watch(self._queue, path, _CHANGES | _ONLY_FOLDER)) >= 0:
                self._folders[watch] = folder
                self.is_complete &= _is_local(path)
            elif (cause := ctypes.get_errno()) not in _OUT_OF_REACH:
                self._fail(cause)

    def read(self) -> set[str]:
        paths = set()
        with self._lock, suppress(BlockingIOError):
            while self._queue >= 0:
                data, at = os.read(self._queue, _READ_SIZE), 0
                while at < len(data):
                    watch, mask, _, size = _EVENT.unpack_from(data, at)
                    at += _EVENT.size + size
                    name = os.fsdecode(data[at - size : at].rstrip(b"\0"))
                    # The event that tells of a full queue belongs to no watch.
                    paths.add((self._folders.get(watch, "") + name).rstrip("/") or ".")
                    if mask & _WATCH_ENDED:
                        self._folders.pop(watch, None)
        return paths

    def close(self) -> None:
        with self._lock:
            if self._queue >= 0:
                os.close(self._queue)
            self._queue, self.is_complete = -1, False

    def _fail(self, cause: int) -> None:
        if self.is_complete:
            exhausted = cause in (errno.ENOSPC, errno.EMFILE)
            log.warning(UNREPORTED, "no inotify watch is left" if exhausted else os.strerror(cause))
        self.is_complete = False


def _is_local(folder: bytes) -> bool:
    """A folder that has just gone counts as local."""
    status = (ctypes.c_ulong * 32)()
    return _libc.statfs(folder, status) != 0 or status[0] in _LOCAL
