"""A library held in memory, for text that no catalogue of ours indexes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
from numpy.typing import NDArray

from p3fusion.ranking.arrays import Integers, spans
from p3fusion.ranking.corpus import Corpus, File, Positions
from p3fusion.ranking.postings import OFFSET_BITS, Postings
from p3fusion.ranking.tokens import IndexedFile, index_file
from p3fusion.source import Chunk, Definition

# The postings of a token in this many passages are kept: they cost most, and are asked for most.
_COMMON = 200


@dataclass(frozen=True)
class _Segment:
    """Occurrences in the order of their tokens' numbers, and ascending within each."""

    numbers: NDArray[np.int32]
    occurrences: Integers

    @classmethod
    def of(cls, parts: Sequence["_Segment"]) -> Self:
        numbers = np.concatenate([part.numbers for part in parts])
        order = np.argsort(numbers, kind="stable")
        return cls(numbers[order], np.concatenate([part.occurrences for part in parts])[order])

    def find(self, number: int) -> Integers:
        first, stop = np.searchsorted(self.numbers, np.array([number, number + 1], np.int32))
        return self.occurrences[first:stop]


class MemoryLibrary:
    """Files that can be put and removed at a cost that hardly depends on the others.

    A file is known by a key of the caller's, so that several can share a path, or have none.
    """

    def __init__(self) -> None:
        self._files: dict[str, File] = {}
        self._definitions: dict[str, Sequence[Definition]] = {}
        self._chunks: dict[int, Chunk] = {}
        self._chunk_ids = count(1)
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self._segments: list[_Segment] = []
        self._arrived: list[_Segment] = []
        self._removed: list[int] = []
        self._common: dict[int, Postings] = {}
        self._corpus: Corpus | None = None

    def put(
        self,
        key: str,
        path: str,
        chunks: Sequence[Chunk],
        definitions: Sequence[Definition],
        indexed: IndexedFile | None = None,
    ) -> list[int]:
        """Add or replace a file, and give its chunks' ids. `indexed` spares indexing it again."""
        self.remove(key)
        indexed = indexed or index_file(chunks, definitions)
        ids = [next(self._chunk_ids) for _ in chunks]
        file = self._files[key] = File(path, np.array(ids, np.int64), indexed.rows)
        self._definitions[path] = definitions
        self._chunks.update(zip(ids, chunks, strict=True))
        tokens = [each.split() for each in indexed.tokens]
        numbers = np.array([self._numbers[token] for each in tokens for token in each], np.int32)
        lengths = np.array([len(each) for each in tokens], np.int64)
        self._arrived.append(_Segment(numbers, spans(file.passage_ids << OFFSET_BITS, lengths)))
        return ids

    def remove(self, key: str) -> None:
        self._corpus, self._common = None, {}
        if file := self._files.pop(key, None):
            self._definitions.pop(file.path, None)
            self._removed += file.passage_ids.tolist()
            for chunk_id in file.chunk_ids.tolist():
                del self._chunks[chunk_id]

    def file(self, key: str) -> File:
        return self._files[key]

    def snapshot(self, corpus: Corpus) -> Self:
        """A library of a corpus made from these files, to search while others are put."""
        self._merge()
        frozen = copy(self)
        frozen._corpus, frozen._segments, frozen._common = corpus, [*self._segments], {}
        return frozen

    @property
    def corpus(self) -> Corpus:
        if self._corpus is None:
            self._corpus = Corpus([self._files[key] for key in sorted(self._files)])
            self._merge()
        return self._corpus

    def frequencies(self, tokens: Collection[str]) -> dict[str, int]:
        known = (token for token in tokens if token in self._numbers)
        return {token: n for token in known if (n := len(self.postings(token).passages))}

    def postings(self, token: str) -> Postings:
        corpus, number = self.corpus, self._numbers.get(token, -1)
        if (postings := self._common.get(number)) is None:
            found = [segment.find(number) for segment in self._segments]
            postings = Postings.of(np.concatenate([np.empty(0, np.int64), *found]), corpus)
            if len(postings.passages) >= _COMMON:
                self._common[number] = postings
        return postings

    def chunks(self, ids: Iterable[int]) -> dict[int, Chunk]:
        return {id_: chunk for id_ in ids if (chunk := self._chunks.get(id_))}

    def definitions(self, path: str) -> Sequence[Definition]:
        return self._definitions.get(path, ())

    def _merge(self) -> None:
        """Each segment is at most half of the one before, so a token is sorted only a few times."""
        parts, self._arrived = self._arrived, []
        size = sum(len(part.numbers) for part in parts)
        while parts and self._segments and len(self._segments[-1].numbers) < 2 * size:
            last = self._segments.pop()
            removed = Positions(np.array(self._removed, np.int64))
            _, gone = removed.find(last.occurrences >> OFFSET_BITS)
            parts.insert(0, _Segment(last.numbers[~gone], last.occurrences[~gone]))
            size += len(parts[0].numbers)
        if not self._segments:
            self._removed = []
        if parts:
            self._segments.append(_Segment.of(parts))
