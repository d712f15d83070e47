"""What ranking knows of an index before any query: its files, and their passages' shapes."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from p3fusion.ranking.arrays import Integers, Mask, Values, spans
from p3fusion.ranking.paths import Paths, paths_of
from p3fusion.ranking.roles import TEST
from p3fusion.ranking.tokens import ROW, Rows

# More passages than a chunk has lines.
_NTH_BITS = 11
_ID = np.dtype("<i8")


class File(NamedTuple):
    """The ids of a file's chunks, in order, and the rows of its passages.

    Both are kept as bytes, which are stored and joined many times quicker than arrays.
    """

    path: str
    packed_ids: bytes
    packed_rows: bytes

    @classmethod
    def of(cls, path: str, chunk_ids: Sequence[int] | Integers, rows: Rows) -> Self:
        return cls(path, np.array(chunk_ids, _ID).tobytes(), rows.tobytes())

    @property
    def chunk_ids(self) -> Integers:
        return np.frombuffer(self.packed_ids, _ID)

    @property
    def rows(self) -> Rows:
        return np.frombuffer(self.packed_rows, ROW)

    @property
    def passage_ids(self) -> Integers:
        """They follow from the chunks' ids, so a store need not number passages too."""
        return _passage_ids(self.chunk_ids[self.rows["first_chunk"]], self.rows)


class Positions:
    """Where each of some ids stands among them."""

    def __init__(self, ids: Integers) -> None:
        self._order = np.argsort(ids)
        self._sorted = np.append(ids[self._order], np.iinfo(np.int64).max)

    def find(self, ids: Integers) -> tuple[Integers, Mask]:
        """The positions of the known ids, and which those are. Others are out of scope, or new."""
        at = np.searchsorted(self._sorted, ids)
        known = self._sorted[at] == ids
        return self._order[at[known]], known


class Corpus:
    """Gives each passage a position. Positions follow the order of `files`, which breaks ties."""

    def __init__(self, files: Sequence[File]) -> None:
        self.files = [file for file in files if file.packed_rows]
        self._paths = tuple(file.path for file in self.files)
        self.chunk_ids, chunk_counts = _joined([file.packed_ids for file in self.files], _ID)
        self.rows, sizes = _joined([file.packed_rows for file in self.files], ROW)
        self.file_of = np.repeat(np.arange(len(sizes)), sizes)
        self.file_sizes = sizes
        self.file_starts = np.cumsum(sizes) - sizes
        earlier_chunks = (np.cumsum(chunk_counts) - chunk_counts)[self.file_of]
        self._first_chunks = earlier_chunks + self.rows["first_chunk"]
        self._chunk_stops = self._first_chunks + self.rows["chunks"]
        self.passage_ids = _passage_ids(self.chunk_ids[self._first_chunks], self.rows)
        lengths = self.rows["length"].clip(min=1)
        self.mean_length = lengths.sum() / max(len(self), 1)
        self.relative_lengths: Values = lengths / self.mean_length
        by_file = np.bincount(self.file_of, lengths, len(sizes))
        self.relative_file_lengths: Values = by_file * len(by_file) / lengths.sum()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def by_id(self) -> Positions:
        return Positions(self.passage_ids)

    @cached_property
    def by_chunk_id(self) -> Positions:
        return Positions(self.chunk_ids)

    @cached_property
    def paths(self) -> Paths:
        return paths_of(self._paths)

    def roles(self, passages: Integers) -> Integers:
        """Each passage's role: its file's, or that of tests."""
        in_tests = self.rows["in_tests"][passages]
        return np.where(in_tests, TEST, self.paths.roles[self.file_of[passages]])

    @cached_property
    def holds_tests(self) -> Mask:
        """For each file, whether any of its passages is a test."""
        in_tests = np.flatnonzero(self.rows["in_tests"])
        return np.bincount(self.file_of[in_tests], minlength=len(self.files)) > 0

    def path_of(self, passage: int) -> str:
        return self.files[int(self.file_of[passage])].path

    def passages_in(self, file: int) -> Integers:
        return np.arange(self.file_starts[file], self.file_starts[file] + self.file_sizes[file])

    def chunks_of(self, passages: Integers) -> tuple[Integers, Integers]:
        """The ids of each passage's chunks, one passage after the other, and how many each has."""
        counts = self.rows["chunks"][passages].astype(np.int64)
        return self.chunk_ids[spans(self._first_chunks[passages], counts)], counts

    def best_of_chunks(self, passages: Integers, by_chunk_id: Mapping[int, float]) -> Values:
        """For each passage the greatest value among its chunks, or NaN if none has one."""
        ids, counts = self.chunks_of(passages)
        values = np.array([by_chunk_id.get(id_, np.nan) for id_ in ids.tolist()])
        return np.fmax.reduceat(values, np.cumsum(counts) - counts)

    def passages_of(self, chunk_ids: Integers) -> Integers:
        """The passages that have a line in any of these chunks."""
        chunks, _ = self.by_chunk_id.find(chunk_ids)
        first = np.searchsorted(self._chunk_stops, chunks, "right")
        return np.unique(spans(first, np.searchsorted(self._first_chunks, chunks, "right") - first))

    def sum_by_file(self, passages: Integers, values: Values | Integers) -> Values:
        sums = np.bincount(self.file_of[passages], values, len(self.files))
        return sums.astype(float, copy=False)


def _joined(packed: Sequence[bytes], dtype: np.dtype[Any]) -> tuple[NDArray[Any], Integers]:
    """The items of all, and how many each has."""
    sizes = np.fromiter(map(len, packed), np.int64, len(packed))
    return np.frombuffer(b"".join(packed), dtype), sizes // dtype.itemsize


def _passage_ids(first_chunk_ids: Integers, rows: Rows) -> Integers:
    ids: Integers = first_chunk_ids << _NTH_BITS | rows["nth"]
    return ids
