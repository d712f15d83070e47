"""A library held in memory, for text that no catalogue of ours indexes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from copy import copy, deepcopy
from itertools import count
from typing import Self

import numpy as np

from p3fusion.ranking.arrays import NONE
from p3fusion.ranking.corpus import Corpus, File, Positions
from p3fusion.ranking.postings import OFFSET_BITS, Postings
from p3fusion.ranking.segments import Segment
from p3fusion.ranking.tokens import IndexedFile, index_file
from p3fusion.source import Chunk, Definition

# The postings of a token in this many passages are kept: they cost most, and are asked for most.
_COMMON = 200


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
        self._segments: list[Segment] = []
        self._arrived: list[Segment] = []
        self._removed: list[int] = []
        self._common: dict[str, Postings] = {}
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
        file = self._files[key] = File.of(path, ids, indexed.rows)
        self._definitions[path] = definitions
        self._chunks.update(zip(ids, chunks, strict=True))
        number = self._numbers.__getitem__
        self._arrived.append(Segment.read(file.passage_ids, indexed.tokens, number, np.int32))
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
        found = self.postings([token for token in tokens if token in self._numbers])
        return {token: n for token, own in found.items() if (n := len(own.passages))}

    def postings(self, tokens: Collection[str]) -> dict[str, Postings]:
        corpus = self.corpus
        found = {token: self._common[token] for token in tokens if token in self._common}
        others = [token for token in tokens if token not in found]
        numbers = (self._numbers.get(token, -1) for token in others)
        held = [np.concatenate([NONE, *(it.find(n) for it in self._segments)]) for n in numbers]
        for token, postings in zip(others, Postings.of(held, corpus), strict=True):
            found[token] = postings
            if len(postings.passages) >= _COMMON:
                # A copy, or it would keep alive those that were read with it.
                self._common[token] = deepcopy(postings)
        return found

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
            parts.insert(0, Segment(last.numbers[~gone], last.occurrences[~gone]))
            size += len(parts[0].numbers)
        if not self._segments:
            self._removed = []
        if parts:
            self._segments.append(Segment.of(parts))
