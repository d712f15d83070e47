"""The chunks that searches have asked about, for an ingest in any process to take first.

The file has a line for each search, with chunk ids and none of the question's words.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path

# Dozens of searches. It only fills up while no ingest gets to its end.
_MAX_BYTES = 100_000
# A link may have come with a checkout.
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_NOFOLLOW", 0)


class WantedChunks:
    """It takes no lock, and a failure to use it costs only the order of the work."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: tuple[int, int] | None = None
        self._ids: list[int] = []

    def add(self, ids: Sequence[int]) -> None:
        """Note one search's chunks, best first."""
        with suppress(OSError), os.fdopen(os.open(self._path, _APPEND, 0o666), "ab", 0) as file:
            if os.fstat(file.fileno()).st_size > _MAX_BYTES:
                file.truncate(0)
            file.write(f"{' '.join(map(str, ids))}\n".encode())

    def read(self) -> list[int]:
        """All that are wanted, most urgent first. It is the same list until there is news."""
        with suppress(OSError):
            status = self._path.lstat()
            if (state := (status.st_size, status.st_mtime_ns)) != self._seen:
                with self._path.open("rb") as file:
                    lines = file.read(status.st_size).split(b"\n")[:-1]
                self._seen, self._ids = state, in_turn(map(_ids_in, reversed(lines)))
        return self._ids

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


def in_turn(searches: Iterable[Sequence[int]]) -> list[int]:
    """Every search's best before any one's second, so that no search waits for all of another."""
    ids = chain.from_iterable(zip_longest(*searches))
    return [id_ for id_ in dict.fromkeys(ids) if id_ is not None]


def _ids_in(line: bytes) -> list[int]:
    return [int(word[:18]) for word in line.split() if word.isdigit()]
