"""Spares the quality benchmarks from embedding a text twice. Never for timings."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from unittest.mock import patch

import numpy as np

from p3fusion import P3Embedder
from p3fusion.embedding.pairs import Role
from p3fusion.fusion.vectors import Members, Vectors
from p3fusion.index import CodeIndex


class Memory:
    """One pair's member vectors, by role and text."""

    def __init__(self) -> None:
        self._known: dict[tuple[Role, str], Vectors] = {}

    def learn(self, index: CodeIndex) -> None:
        texts = [entry.chunk.embedded_text for entry in index.chunks()]
        self._keep("document", texts, index.member_vectors())

    def in_use(self) -> AbstractContextManager[object]:
        """Within this, embedders run their models only on texts that are new."""
        run_models = P3Embedder.embed_members

        def embed(embedder: P3Embedder, texts: Iterable[str], role: Role = "document") -> Members:
            listed = list(texts)
            if not listed:
                return run_models(embedder, listed, role)
            if new := [text for text in listed if (role, text) not in self._known]:
                self._keep(role, new, run_models(embedder, new, role))
            first, second = np.stack([self._known[role, text] for text in listed], axis=1)
            return first, second

        return patch.object(P3Embedder, "embed_members", embed)

    def _keep(self, role: Role, texts: list[str], members: Members) -> None:
        for text, both in zip(texts, np.stack(members, axis=1), strict=True):
            self._known[role, text] = both
