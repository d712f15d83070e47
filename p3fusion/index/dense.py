"""Finding the nearest vectors: in the store, or else among the catalogue's own."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.errors import P3Error, cause_of
from p3fusion.fusion.vectors import Vectors
from p3fusion.index.errors import StoreDamaged, StoreUnavailable
from p3fusion.index.scope import Scope
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.connections import CANNOT_WRITE, CatalogConnections
from p3fusion.index.storage.sharing import Sharing
from p3fusion.index.storage.store import VectorStore
from p3fusion.index.storage.sync import FEW_CHUNKS, StoreSync
from p3fusion.ranking.search import MAX_RESULTS

log = logging.getLogger(__name__)

# The store's filter reads the whole collection, which costs ten plain searches or more. Below this
# share of the chunks, comparing each of them is quicker; above it, so is sifting a plain search.
_NARROW_SHARE = 1 / 16
# A sifted search asks for this many times what it would need if the scope were spread evenly.
_SURPLUS = 2
_MOST_SIFTED = 4_000
_VECTORS_PER_READ = 2_000
# So many vectors are read and compared in less time than embedded Chroma takes to start.
_QUICKER_THAN_OPENING = 15_000

Block = tuple[list[int], Vectors]


class DenseIndex:
    """What the dense searches of one open index share."""

    def __init__(self, store: VectorStore, connections: CatalogConnections) -> None:
        self.store = store
        self._connections = connections
        self._opening: threading.Thread | None = None
        # Up to this many chunks, a search compares every vector and leaves the store closed.
        self.most_compared = 0
        # Every vector, for as long as the store cannot answer, under the state that it shows.
        self.fallback: tuple[str, list[Block]] | None = None
        # The chunks of the latest scope, by file and all together.
        self.in_scope: tuple[dict[str, list[int]], set[int]] | None = None

    def expect_one_search(self) -> None:
        if not Sharing(self.store).on_server:
            self.most_compared = _QUICKER_THAN_OPENING

    def start_opening(self) -> None:
        """Open the store while the models load. The search itself meets and handles any error."""

        def open_store() -> None:
            with suppress(P3Error):
                self.store.stamp(quick=True)

        if self._opening is None:
            opening = threading.Thread(target=open_store, name="p3fusion-open")
            opening.start()
            self._opening = opening

    def wait_until_open(self) -> None:
        if self._opening:
            self._opening.join()

    def failed(self, error: StoreUnavailable, catalog: Catalog) -> None:
        """Repair a small collection now. A large one waits for an ingest, and is slow till then."""
        if catalog.state.chunks > FEW_CHUNKS:
            if self.fallback is None:
                log.warning("%s. Comparing every vector instead.", cause_of(error))
        elif isinstance(error, StoreDamaged) and not Sharing(self.store).on_server:
            with suppress(*CANNOT_WRITE):
                self._connections.try_write(
                    lambda own: StoreSync(own, self.store).flush(), quick=True
                )


@dataclass
class DenseSearch:
    """One search's view of the chunks' vectors, which are those of `embedder`."""

    catalog: Catalog
    embedder: P3Embedder
    index: DenseIndex
    store_failed: bool = False  # so that a search waits for it only once

    def nearest(self, vector: Vectors, limit: int, scope: Scope) -> dict[int, float]:
        """Cosines by chunk id, best first. The scope applies before the limit."""
        inside = None if scope == Scope() else self._ids(scope)
        if self.uses_store(scope) and not self.store_failed:
            catalog = self.catalog
            if inside:
                stored = len(inside) - len(inside & catalog.waiting())
            else:
                stored = catalog.coverage().embedded
            try:
                for asked, paths in self._attempts(limit, scope, inside):
                    found = self._in_store(vector, asked, paths)
                    found = [each for each in found if inside is None or each[0] in inside]
                    if len(found) >= min(limit, stored):
                        return dict(found[:limit])
            except StoreUnavailable as error:
                self.store_failed = True
                if inside is None or isinstance(error, StoreDamaged):
                    self.index.failed(error, self.catalog)
        blocks = self._all_blocks() if inside is None else self._blocks(inside)
        ids, cosines = list[int](), [np.empty(0, np.float32)]
        for block_ids, vectors in blocks:
            ids += block_ids
            cosines.append(np.vecdot(vectors, vector))
        joined = np.concatenate(cosines)
        return {ids[at]: float(joined[at]) for at in np.argsort(-joined, kind="stable")[:limit]}

    def fused(self, ids: Iterable[int]) -> dict[int, Vectors]:
        """The unit vector of each of these chunks that is embedded."""
        return self.catalog.vectors.fused(ids, self.embedder)

    def members(self, ids: Iterable[int]) -> dict[int, Vectors]:
        """Both members' vectors, as a (2, d) array. A restored or followed chunk has none."""
        return self.catalog.vectors.members(ids, self.embedder.settings)

    def uses_store(self, scope: Scope) -> bool:
        chunks = self.catalog.state.chunks
        inside = chunks if scope == Scope() else len(self._ids(scope))
        return inside > self.index.most_compared and inside >= _NARROW_SHARE * chunks

    def _ids(self, scope: Scope) -> set[int]:
        files, known = self.catalog.ids_by_file(scope), self.index.in_scope
        if known is None or known[0] is not files:
            known = self.index.in_scope = files, set(chain.from_iterable(files.values()))
        return known[1]

    def _attempts(
        self, limit: int, scope: Scope, inside: set[int] | None
    ) -> list[tuple[int, list[str]]]:
        """How many records to ask the store for, and in which files, cheapest first."""
        if not inside:
            return [(limit, [])]
        wider = limit + _SURPLUS * limit * self.catalog.state.chunks // len(inside)
        filtered = limit, list(self.catalog.ids_by_file(scope))
        return [(wider, []), filtered] if wider <= _MOST_SIFTED else [filtered]

    def _in_store(
        self, vector: Vectors, limit: int, paths: Sequence[str]
    ) -> list[tuple[int, float]]:
        # Records that an ingest has yet to delete must not crowd out live ones.
        limit += len(self.catalog.removed(MAX_RESULTS))
        self.index.wait_until_open()
        cosines = self.index.store.nearest(vector, limit, paths, self.embedder.settings.fingerprint)
        self.index.fallback = None
        ids = self.catalog.ids(cosines)
        return [(ids[uid], cosines[uid]) for uid in sorted(ids, key=lambda u: (-cosines[u], u))]

    def _all_blocks(self) -> list[Block]:
        state = self.catalog.state.revision + self.catalog.state.stamp
        state += self.embedder.settings.fingerprint
        known = self.index.fallback
        if known is None or known[0] != state:
            known = self.index.fallback = state, list(self._blocks(self._ids(Scope())))
        return known[1]

    def _blocks(self, ids: set[int]) -> Iterator[Block]:
        wanted = sorted(ids - self.catalog.waiting())
        for start in range(0, len(wanted), _VECTORS_PER_READ):
            if fused := self.fused(wanted[start : start + _VECTORS_PER_READ]):
                yield list(fused), np.stack(list(fused.values()))
