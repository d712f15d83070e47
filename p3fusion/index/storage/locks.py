"""Locks between processes. The system releases them when their holder dies."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.01
# Longer than one write takes, and as long as a search can be kept waiting.
_QUICK_SECONDS = 2


class Lock:
    """Exclusive among threads and processes; its holder may take it again."""

    def __init__(self, path: Path, notice: str, patience: float) -> None:
        """A wait of more than `patience` seconds is explained with `notice`."""
        self._lock = FileLock(path)
        # A waiter holds the gate, so a busy holder cannot take the lock straight back.
        self._gate = FileLock(path.with_suffix(".gate"))
        self._notice = notice
        self._patience = patience

    @contextmanager
    def held(self, *, quick: bool = False) -> Iterator[None]:
        """If `quick`, a long wait ends in `TimeoutError`."""
        if self._lock.is_locked:
            yield
            return
        try:
            self._acquire(_QUICK_SECONDS if quick else self._patience)
        except Timeout:
            if quick:
                raise TimeoutError("another process is using it") from None
            log.info(self._notice)
            self._acquire(-1)
        try:
            yield
        finally:
            self._lock.release()

    def _acquire(self, timeout: float) -> None:
        with self._gate.acquire(timeout, _POLL_SECONDS):
            self._lock.acquire(timeout, _POLL_SECONDS)
