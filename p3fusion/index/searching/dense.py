"""The dense search, in the catalogue's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, islice

import numpy as np
from numpy.typing import NDArray

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.index.query import MAX_RESULTS
from p3fusion.index.scope import Scope
from p3fusion.index.searching.keyword_reader import corpus_of
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.replica import Replica
from p3fusion.index.storage.store import Collection, VectorStore

# The store's filter reads the whole collection, which costs ten plain searches or more. Below this
# share of the chunks, comparing each of them is quicker; above it, so is sifting a plain search.
_NARROW_SHARE = 1 / 16
# A sifted search asks for this many times what it would need if the scope were spread evenly.
_SURPLUS = 2
_MOST_SIFTED = 4_000


@dataclass(frozen=True)
class DenseSearch:
    """Answers for the vectors of `embedder`. A `follower` never writes to the store."""

    catalog: Catalog
    store: VectorStore
    embedder: P3Embedder
    follower: bool

    def nearest(self, vector: NDArray[np.float32], limit: int, scope: Scope) -> dict[int, float]:
        if scope == Scope():
            return self._in_store(vector, limit)
        corpus = corpus_of(self.catalog, scope)
        if corpus is None:
            return {}
        if not self.needs_store(scope):
            return self._among(vector, limit, corpus.ids.tolist())
        wider = limit + _SURPLUS * limit * self.catalog.coverage().chunks // len(corpus.ids)
        # A server may refuse to return so many.
        if self.store.folder and wider <= _MOST_SIFTED:
            found = self._in_store(vector, wider)
            _, inside = corpus.locate(np.fromiter(found, np.int64))
            if inside.sum() >= min(limit, len(corpus.ids)):
                return dict(islice(compress(found.items(), inside), limit))
        paths = self.catalog.paths(scope) if scope.paths else []
        if scope.paths and not paths:
            return {}  # An ingest has just removed them.
        return self._in_store(vector, limit, paths, scope.languages)

    def needs_store(self, scope: Scope) -> bool:
        if scope == Scope():
            return True
        corpus, coverage = corpus_of(self.catalog, scope), self.catalog.coverage()
        return corpus is not None and (
            len(corpus.ids) >= _NARROW_SHARE * coverage.chunks
            or coverage.embedded < coverage.chunks
        )

    def _among(self, vector: NDArray[np.float32], limit: int, ids: list[int]) -> dict[int, float]:
        fused = self.catalog.vectors.fused(ids, self.embedder)
        cosines = {id_: float(fused[id_] @ vector) for id_ in ids if id_ in fused}
        return dict(sorted(cosines.items(), key=lambda each: -each[1])[:limit])

    def _in_store(
        self,
        vector: NDArray[np.float32],
        limit: int,
        paths: Sequence[str] = (),
        languages: Sequence[str] = (),
    ) -> dict[int, float]:
        # Records that an ingest has yet to delete must not crowd out live ones.
        (dead,) = self.catalog.db.execute("SELECT count(*) FROM removed").fetchone()
        fingerprint = self.embedder.settings.fingerprint

        def ask(collection: Collection) -> dict[str, float]:
            stamp = collection.stamp()
            if stamp is None or stamp.manifest.settings.fingerprint != fingerprint:
                return {}
            return collection.nearest(vector, limit + min(dead, MAX_RESULTS), paths, languages)

        if self.follower:
            with self.store.open() as collection:
                cosines = ask(collection)
        else:
            cosines = Replica(self.catalog, self.store).read(ask)
        ids = self.catalog.ids(cosines)
        best = sorted(ids, key=lambda uid: (-cosines[uid], uid))[:limit]
        return {ids[uid]: cosines[uid] for uid in best}
