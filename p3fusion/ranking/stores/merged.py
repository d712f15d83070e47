"""Several stores as one library, as if they were one index of their parent folder."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from heapq import nlargest
from weakref import WeakKeyDictionary, ref

import numpy as np

from p3fusion.ranking.corpus import Corpus, File
from p3fusion.ranking.postings import Postings
from p3fusion.ranking.stores.parts import Part
from p3fusion.source import Chunk, Definition

# The last corpus that each was the first of, with what else that was made from.
_joined: WeakKeyDictionary[Corpus, tuple[object, Corpus]] = WeakKeyDictionary()


class Merged:
    """A `Library` and a `Meaning`. Chunk `n` of part `k` has the id `n * len(parts) + k`."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        corpora = [part.library.corpus for part in parts]
        self._starts = np.cumsum([0, *map(len, corpora)])
        made_from = [(part.folder, ref(part.library.corpus)) for part in parts]
        known = _joined.get(corpora[0])
        if known is None or known[0] != made_from:
            known = _joined[corpora[0]] = made_from, self._corpus()
        self.corpus = known[1]

    def frequencies(self, tokens: Collection[str]) -> dict[str, int]:
        held = [part.library.frequencies(tokens) for part in self._parts]
        return {token: sum(own.get(token, 0) for own in held) for each in held for token in each}

    def postings(self, tokens: Collection[str]) -> dict[str, Postings]:
        held = [part.library.postings(tokens) for part in self._parts]
        return {
            token: Postings.joined(
                [own[token].shifted(start) for own, start in zip(held, self._starts, strict=False)]
            )
            for token in tokens
        }

    def chunks(self, ids: Iterable[int]) -> dict[int, Chunk]:
        return {
            self._id(at, id_): chunk
            for at, own in self._split(ids).items()
            for id_, chunk in self._parts[at].library.chunks(own).items()
        }

    def definitions(self, path: str) -> Sequence[Definition]:
        part = next(it for it in self._parts if it.folder and path.startswith(f"{it.folder}/"))
        return part.library.definitions(path.removeprefix(f"{part.folder}/"))

    def nearest(self, limit: int) -> set[int]:
        found = {
            self._id(at, id_)
            for at, part in enumerate(self._parts)
            for id_ in (part.meaning.nearest(limit) if part.meaning else ())
        }
        views = (own for view, own in self.cosines(found).items() if view != "steering")
        return {id_ for own in views for id_ in nlargest(limit, own, own.__getitem__)}

    def cosines(self, ids: Collection[int]) -> Mapping[str, Mapping[int, float]]:
        merged: dict[str, dict[int, float]] = {"meaning": {}}
        for at, own in self._split(ids).items():
            meaning = self._parts[at].meaning
            for view, values in (meaning.cosines(own) if meaning else {}).items():
                merged.setdefault(view, {}).update((self._id(at, n), values[n]) for n in values)
        return merged

    def similarities(self, chunk_id: int) -> dict[str, float]:
        own, at = divmod(chunk_id, len(self._parts))
        return meaning.similarities(own) if (meaning := self._parts[at].meaning) else {}

    def _id(self, at: int, own: int) -> int:
        return own * len(self._parts) + at

    def _split(self, ids: Iterable[int]) -> dict[int, list[int]]:
        by_part: dict[int, list[int]] = {}
        for id_ in ids:
            by_part.setdefault(id_ % len(self._parts), []).append(id_ // len(self._parts))
        return by_part

    def _corpus(self) -> Corpus:
        return Corpus(
            [
                File(
                    f"{part.folder}/{file.path}" if part.folder else file.path,
                    (file.chunk_ids * len(self._parts) + at).tobytes(),
                    file.packed_rows,
                )
                for at, part in enumerate(self._parts)
                for file in part.library.corpus.files
            ]
        )
