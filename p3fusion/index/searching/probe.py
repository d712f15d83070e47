"""A query's vectors, and how stored chunks compare with them."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.fusion import unit_rows
from p3fusion.index.query import Query
from p3fusion.index.storage.catalog import Catalog


class Probe:
    """Runs each model once on the query. `vector` is the consensus, after any steering."""

    def __init__(self, query: Query, catalog: Catalog, embedder: P3Embedder) -> None:
        self._vectors = catalog.vectors
        self._embedder = embedder
        first, second = embedder.embed_members([query.text], role="query")
        self._members = np.concatenate([first, second])
        self.vector: NDArray[np.float32] = embedder.fuse(first, second)[0]
        if query.steering:
            self.vector = query.steering.apply(self.vector, embedder.settings)

    def along(self, direction: NDArray[np.floating], ids: Collection[int]) -> dict[int, float]:
        """How far the vector of each embedded chunk reaches in `direction`."""
        fused = self._vectors.fused(ids, self._embedder)
        return {chunk_id: float(vector @ direction) for chunk_id, vector in fused.items()}

    def similarities(self, ids: Collection[int]) -> dict[int, dict[str, float]]:
        """Each embedded chunk's cosine to the query: by the consensus, and by each model alone."""
        settings = self._embedder.settings
        found: defaultdict[int, dict[str, float]] = defaultdict(dict)
        for chunk_id, cosine in self.along(self.vector, ids).items():
            found[chunk_id]["consensus"] = cosine
        for chunk_id, members in self._vectors.members(ids, settings).items():
            cosines = np.vecdot(unit_rows(members), unit_rows(self._members))
            found[chunk_id].update(zip(settings.names, cosines.tolist(), strict=True))
        return found
