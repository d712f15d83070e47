"""A connection to a catalogue's file: which needs write access only for writing."""

import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from p3fusion.index.errors import IndexDeleted
from p3fusion.index.storage import keywords, packing
from p3fusion.index.storage.manifest import require_known_format
from p3fusion.index.storage.sqlite import is_damage, uri

# Beside the holder of the writer's lock, others write only a few rows at a time.
_WRITER_SECONDS = 30
# Only the opening and closing of another connection keep a reader waiting.
_READER_SECONDS = 5
# What the write-ahead log shrinks back to after a large transaction.
_IDLE_LOG_BYTES = 8_000_000
_UNLOCKED = "immutable=1"


class Database:
    """For one thread at a time. With `overlay`, all writes go to memory, and threads may share."""

    def __init__(self, path: Path, *, write: bool = False, overlay: bool = False) -> None:
        self.path = path
        self._state: list[tuple[int, int]] | None = None
        try:
            self._connect("mode=ro" if overlay else "mode=rw", overlay)
        except sqlite3.OperationalError as error:
            if write or is_damage(error):
                raise
            # Even a reader of a write-ahead log makes files, which a disk may not allow.
            self._connect(_UNLOCKED, overlay)
        require_known_format(self.version)
        if write:
            self.db.execute(f"PRAGMA busy_timeout = {1000 * _WRITER_SECONDS}")
            self.db.execute("PRAGMA journal_mode = WAL")
        for setting in ("synchronous = NORMAL", "secure_delete = ON"):
            self.db.execute(f"PRAGMA {setting}")
        self.db.execute(f"PRAGMA journal_size_limit = {_IDLE_LOG_BYTES}")

    @property
    def version(self) -> int:
        return int(self.db.execute("PRAGMA user_version").fetchone()[0])

    def is_current(self) -> bool:
        """Whether this connection still shows the file at its path."""
        try:
            same = os.path.samestat(self._file, self.path.stat())
        except FileNotFoundError:
            return False
        return same and (self._state is None or self._state == self._state_on_disk())

    def require_current(self) -> None:
        if not self.is_current():
            raise IndexDeleted

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def verify(self) -> None:
        """Read every page, and raise as any other read would if one is damaged."""
        (verdict,) = self.db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.OperationalError(" ".join(verdict.split()))

    def compact(self) -> bool:
        """Write the file anew, with no trace of removed text. False if a reader holds the log."""
        keywords.merge(self.db)
        packing.refresh(self.db, exact=True)
        self.db.execute("VACUUM")
        return not self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def close(self) -> None:
        self.db.close()

    def _connect(self, query: str, overlay: bool) -> None:
        self._file = self.path.stat()
        self.db = sqlite3.connect(
            ":memory:" if overlay else uri(self.path, query),
            uri=True,
            timeout=_READER_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=0 if overlay else 128,
        )
        # Each thread's connection closes with that thread.
        weakref.finalize(self, self.db.close)
        if overlay:
            self.db.execute("ATTACH ? AS stored", [uri(self.path, query)])
            (version,) = self.db.execute("PRAGMA stored.user_version").fetchone()
            self.db.execute(f"PRAGMA user_version = {version}")
        self.db.execute("SELECT 1 FROM sqlite_master").fetchall()
        if overlay or query == _UNLOCKED:
            self._state = self._state_on_disk()

    def _state_on_disk(self) -> list[tuple[int, int]]:
        state = []
        for file in (self.path, Path(f"{self.path}-wal")):
            with suppress(FileNotFoundError):
                status = file.stat()
                state += [(status.st_size, status.st_mtime_ns)] if status.st_size else []
        return state
