"""The catalogue and its vectors, as ranking reads them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Protocol

import numpy as np

from p3fusion.embedding.settings import Settings
from p3fusion.fusion import unit_rows
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.dense import DenseSearch
from p3fusion.index.scope import Scope
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.keyword_view import KeywordView
from p3fusion.ranking.corpus import Corpus
from p3fusion.ranking.meaning import VectorMeaning
from p3fusion.ranking.postings import Postings
from p3fusion.ranking.stores.parts import Query
from p3fusion.source import Chunk, Definition


class Steering(Protocol):
    """A tilt of a search, as `p3fusion.diagnostics.steering.steer_by` gives."""

    @property
    def offset(self) -> Vectors:
        """A chunk's vector times this is added to its score."""

    def apply(self, query: Vectors, settings: Settings) -> Vectors:
        """The query's unit vector, moved."""


@dataclass(frozen=True)
class CatalogLibrary:
    """One search's view of the files in `scope`."""

    catalog: Catalog
    scope: Scope
    dense: DenseSearch

    @cached_property
    def _keywords(self) -> KeywordView:
        return KeywordView.of(self.catalog, self.scope)

    @property
    def corpus(self) -> Corpus:
        return self._keywords.corpus

    def frequencies(self, tokens: Collection[str]) -> dict[str, int]:
        return self._keywords.frequencies(self.catalog.db, tokens)

    def postings(self, tokens: Collection[str]) -> dict[str, Postings]:
        return self._keywords.postings(self.catalog.db, tokens)

    def chunks(self, ids: Iterable[int]) -> dict[int, Chunk]:
        return {id_: entry.chunk for id_, entry in self.catalog.entries(ids).items()}

    def definitions(self, path: str) -> list[Definition]:
        return self.catalog.definitions_at(path)

    def meaning(self, query: Query, steering: Steering | None = None) -> VectorMeaning:
        """Runs each model once on each of the question's views."""
        dense, embedder = self.dense, self.dense.embedder
        members = query.views(
            lambda texts: np.stack(embedder.embed_weighted(texts, role="query"), axis=1),
            embedder.settings.fingerprint,
        )
        views = {view: embedder.fuse(own[:1], own[1:])[0] for view, own in members.items()}
        if steering:
            views = {view: steering.apply(own, embedder.settings) for view, own in views.items()}
            views["steering"] = steering.offset

        def similarities(chunk_id: int) -> dict[str, float]:
            fused = dense.fused([chunk_id]).get(chunk_id)
            found = {} if fused is None else {"consensus": fused @ views["meaning"]}
            for own in dense.members([chunk_id]).values():
                alone = np.vecdot(unit_rows(own), unit_rows(members["meaning"]))
                ran = map(np.any, members["meaning"])
                found.update(compress(zip(embedder.settings.names, alone, strict=True), ran))
            return {name: float(cosine) for name, cosine in found.items()}

        def nearest(vector: Vectors, limit: int) -> Iterable[int]:
            return dense.nearest(vector, limit, self.scope)

        # A vector that the store lacks would favour its chunk over those that have none yet.
        waiting = self.catalog.waiting
        return VectorMeaning(
            views, nearest, lambda ids: dense.fused({*ids} - waiting()), similarities
        )
