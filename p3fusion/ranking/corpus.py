"""What ranking knows of an index before any query: its files, and their passages' shapes."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from p3fusion.ranking.arrays import Integers, Mask, Values, spans
from p3fusion.ranking.paths import Paths
from p3fusion.ranking.roles import SOURCE, TEST, role_of
from p3fusion.ranking.tokens import ROW, Kind, Rows

# More passages than a chunk has lines.
_NTH_BITS = 11


@dataclass(frozen=True)
class File:
    """The ids of a file's chunks, in order, and the rows of its passages."""

    path: str
    chunk_ids: Integers
    rows: Rows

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
        self.files = [file for file in files if len(file.rows)]
        sizes = np.array([len(file.rows) for file in self.files], np.int64)
        chunk_counts = np.array([len(file.chunk_ids) for file in self.files], np.int64)
        # Joining bytes is many times quicker than joining structured arrays.
        self.rows = np.frombuffer(b"".join(file.rows.tobytes() for file in self.files), ROW)
        self.chunk_ids = np.concatenate([sizes[:0], *(file.chunk_ids for file in self.files)])
        self.file_of = np.repeat(np.arange(len(sizes)), sizes)
        self.file_sizes = sizes
        self.file_starts = np.cumsum(sizes) - sizes
        earlier_chunks = (np.cumsum(chunk_counts) - chunk_counts)[self.file_of]
        self._first_chunks = earlier_chunks + self.rows["first_chunk"]
        self._chunk_stops = self._first_chunks + self.rows["chunks"]
        self.by_id = Positions(_passage_ids(self.chunk_ids[self._first_chunks], self.rows))
        lengths = self.rows["length"].clip(min=1)
        self.mean_length = lengths.sum() / max(len(self), 1)
        self.relative_lengths: Values = lengths / self.mean_length
        by_file = self.sum_by_file(np.arange(len(self)), lengths)
        self.relative_file_lengths: Values = by_file * len(by_file) / lengths.sum()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def by_chunk_id(self) -> Positions:
        return Positions(self.chunk_ids)

    @cached_property
    def paths(self) -> Paths:
        return Paths([file.path for file in self.files])

    @cached_property
    def is_function(self) -> Mask:
        functions: Mask = self.rows["kind"] == Kind.FUNCTION
        return functions

    @cached_property
    def roles(self) -> Integers:
        """Each passage's role: its file's, or that of tests."""
        return np.where(self.rows["in_tests"], TEST, self._file_roles[self.file_of])

    @cached_property
    def depths(self) -> Values:
        """How many folders with source of their own lie above each file's folder.

        Folders that only lead somewhere, as in `src/main/java/org`, say nothing about a file.
        """
        folders = [posixpath.dirname(file.path) for file in self.files]
        with_source = {folders[at] for at in np.flatnonzero(self._file_roles == SOURCE)}

        def depth(folder: str) -> int:
            names = folder.split("/") if folder else []
            return sum("/".join(names[:stop]) in with_source for stop in range(len(names)))

        known = {folder: depth(folder) for folder in set(folders)}
        return np.array([known[folder] for folder in folders], dtype=float)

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
        return np.bincount(self.file_of[passages], values, len(self.files)).astype(float)

    @cached_property
    def _file_roles(self) -> Integers:
        return np.array([role_of(file.path) for file in self.files], np.int64)


def _passage_ids(first_chunk_ids: Integers, rows: Rows) -> Integers:
    ids: Integers = first_chunk_ids << _NTH_BITS | rows["nth"]
    return ids
