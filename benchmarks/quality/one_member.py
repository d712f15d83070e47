"""An index's searches, with one model's vectors in place of the consensus."""

from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.quality.judged import Search
from p3fusion.fusion.vectors import Vectors, unit_rows
from p3fusion.index import CodeIndex, Hit, Mode
from p3fusion.index.dense import DenseSearch
from p3fusion.index.scope import Scope


def searches_by_member(index: CodeIndex) -> Iterator[tuple[str, Search]]:
    """Hybrid and dense search for each member. Its nearest vectors are found exactly."""
    uids = [entry.uid for entry in index.chunks()]

    def search(member: int, documents: Vectors, mode: Mode, text: str) -> list[Hit]:
        query = unit_rows(index.embedder.embed_members([text], "query")[member])[0]
        cosines = documents @ query

        def nearest(dense: DenseSearch, _: Vectors, limit: int, __: Scope) -> dict[int, float]:
            best = {uids[at]: float(cosines[at]) for at in np.argsort(-cosines)[:limit]}
            ids = dense.catalog.ids(best)
            return {ids[uid]: cosine for uid, cosine in best.items()}

        with patch.object(DenseSearch, "nearest", nearest):
            return index.search(text, mode=mode)

    modes: tuple[Mode, ...] = ("hybrid", "dense")
    for member, vectors in enumerate(index.member_vectors()):
        name = index.embedder.settings.names[member]
        for mode in modes:
            yield f"{mode}, {name} alone", partial(search, member, unit_rows(vectors), mode)
