"""What ranking reads of a store: its words, its text and its vectors."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Protocol

from p3fusion.ranking.arrays import Integers
from p3fusion.ranking.corpus import Corpus
from p3fusion.ranking.excerpts import Text
from p3fusion.ranking.postings import Postings
from p3fusion.source import Chunk, Definition


class Library(Protocol):
    """The searched files. A writer may be at work, so whatever is asked for may be gone."""

    @property
    def corpus(self) -> Corpus:
        """The passages in the search's scope, which ranking treats as all there is."""

    def frequencies(self, tokens: Collection[str]) -> Mapping[str, int]:
        """Roughly how many passages hold each token that any does. Far cheaper than postings."""

    def postings(self, tokens: Collection[str]) -> Mapping[str, Postings]:
        """Those of every token. Asking for many at once costs less."""

    def chunks(self, ids: Iterable[int]) -> Mapping[int, Chunk]: ...

    def definitions(self, path: str) -> Sequence[Definition]: ...


class Meaning(Protocol):
    """How the chunks' vectors compare with those of one question's `views`."""

    def nearest(self, limit: int) -> Iterable[int]:
        """The ids of the chunks in scope that lie nearest to the views, `limit` for each."""

    def cosines(self, ids: Collection[int]) -> Mapping[str, Mapping[int, float]]:
        """For each view, and for "steering" if there is any, the value of each embedded chunk."""

    def similarities(self, chunk_id: int) -> dict[str, float]:
        """The cosines that explain a hit, by name."""


def chunks_of(library: Library, passages: Integers) -> dict[int, dict[int, Chunk]]:
    """Each passage's chunks by id, in order, unless any of them is gone."""
    ids, counts = library.corpus.chunks_of(passages)
    found = library.chunks(set(ids.tolist()))
    remaining = iter(ids.tolist())
    own = (list(islice(remaining, count)) for count in counts.tolist())
    return {
        passage: {id_: found[id_] for id_ in each}
        for passage, each in zip(passages.tolist(), own, strict=True)
        if all(id_ in found for id_ in each)
    }


def texts_of(library: Library, passages: Integers) -> dict[int, str]:
    rows = library.corpus.rows
    return {
        at: Text.of("", chunks.values()).between(rows[at]["start_line"], rows[at]["end_line"])
        for at, chunks in chunks_of(library, passages).items()
    }
