"""A VectorStoreIndex over any store but Chroma, as records to rank."""

import logging
import threading
from collections.abc import Iterable, Sequence
from typing import Literal

from llama_index.core import VectorStoreIndex
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.schema import BaseNode, Document, NodeWithScore, QueryBundle
from llama_index.core.vector_stores import MetadataFilters, SimpleVectorStore

from llama_index.retrievers.p3fusion.filters import passes
from p3fusion.errors import P3Error
from p3fusion.ranking import Library
from p3fusion.ranking.stores.parts import Embed, ListedMeaning, Part, Query, Space
from p3fusion.ranking.stores.records import RecordLibrary

_logger = logging.getLogger(__name__)

WordsFrom = Literal["index", "collection", "docstore", "nodes", "candidates"]


class NodeStore:
    """A `RecordStore`. LlamaIndex has no way to list a vector store, so see `words_from`."""

    def __init__(
        self,
        index: VectorStoreIndex,
        filters: MetadataFilters | None,
        embed: Embed,
        nodes: Iterable[BaseNode] | None,
    ) -> None:
        self._index, self._filters, self._embed = index, filters, embed
        self._name = f"the {type(index.vector_store).__name__} of the index {index.index_id}"
        self._lock, self._records = threading.Lock(), RecordLibrary()
        self._nodes: dict[str, BaseNode] = {}
        self._versions: dict[str, object] = {}
        self._filtered: tuple[Library, Library] | None = None
        self.words_from: WordsFrom = "docstore" if nodes is None else "nodes"
        if nodes is None and index.vector_store.stores_text and not index._store_nodes_override:
            # An ingestion pipeline keeps whole documents there, which are not what was embedded.
            nodes = [node for node in index.docstore.docs.values() if type(node) is not Document]
            self.words_from = "nodes" if nodes else "candidates"
        self._learn(nodes or ())
        if self.words_from == "candidates":
            _logger.warning(
                "P3Retriever cannot list %s, so it only reranks the nearest nodes. "
                "Pass `nodes=` to search the words of all.",
                self._name,
            )

    def part(self, query: Query) -> Part:
        by_meaning = query.request.mode != "keyword"
        needed = by_meaning or self.words_from == "candidates"
        views = query.views(self._embed, id(self._embed)) if needed else {}
        near = {view: self._nearest(query, vector.tolist()) for view, vector in views.items()}
        nearest = {each.node_id: each.node for own in near.values() for each in own}
        with self._lock:
            self._learn(nearest.values())
            if self.words_from == "docstore":
                self._follow_docstore()
            library = self._library(nearest if self.words_from == "candidates" else None)
            listed = {view: self._similarities(own) for view, own in near.items()}
        if not by_meaning:
            return Part(self._name, library)
        kind = type(self._index.vector_store)
        space = Space(views["meaning"], "cosine" if kind is SimpleVectorStore else kind.__name__)
        return Part(self._name, library, ListedMeaning(listed), space)

    def fetch(self, chunk_ids: Sequence[int]) -> tuple[dict[int, BaseNode], bool]:
        with self._lock:
            known = self._records.record_ids
            asked = {id_: known[id_] for id_ in chunk_ids if id_ in known}
            same = self.words_from != "docstore" or not self._read(asked.values())
            nodes = {id_: self._nodes[own] for id_, own in asked.items() if own in self._nodes}
        # A postprocessor may change what it is given.
        return {id_: node.model_copy(deep=True) for id_, node in nodes.items()}, same

    def reread(self) -> None:
        with self._lock:
            self._read([*self._nodes])

    def _nearest(self, query: Query, vector: list[float]) -> list[NodeWithScore]:
        dense = VectorIndexRetriever(self._index, query.depth, filters=self._filters)
        return dense._retrieve(QueryBundle(query.question.text, embedding=vector))

    def _similarities(self, nearest: list[NodeWithScore]) -> dict[int, float]:
        """Some stores give distances, and some no number at all."""
        scores = [-at if each.score is None else each.score for at, each in enumerate(nearest)]
        sign, known = -1 if scores and scores[0] < scores[-1] else 1, self._records.chunk_ids
        pairs = zip((each.node_id for each in nearest), scores, strict=True)
        return {known[id_]: sign * score for id_, score in pairs if id_ in known}

    def _library(self, ids: Iterable[str] | None) -> Library:
        if ids is not None:
            return self._records.library([*ids])
        whole, filters = self._records.library(), self._filters
        if filters and (self._filtered is None or self._filtered[0] is not whole):
            ids = [id_ for id_, node in self._nodes.items() if passes(_fields(node), filters)]
            self._filtered = whole, self._records.library(ids)
        return self._filtered[1] if self._filtered else whole

    def _follow_docstore(self) -> None:
        """A node that is inserted again has a new list for its vector, in the default store."""
        store = self._index.vector_store
        vectors = store.data.embedding_dict if isinstance(store, SimpleVectorStore) else {}
        now = {id_: vectors.get(id_) for id_ in [*self._index.index_struct.nodes_dict.values()]}
        before, self._versions = self._versions, dict(now)
        self._forget(before.keys() - now.keys())
        self._read([id_ for id_, version in now.items() if before.get(id_, self) is not version])
        if now and not self._nodes:
            self._versions = {}
            raise P3Error(f"{self._name} has vectors, but its docstore has none of their nodes.")

    def _read(self, ids: Iterable[str]) -> bool:
        """Whether the docstore has any of them otherwise."""
        found = {id_: self._index.docstore.get_document(id_, raise_error=False) for id_ in ids}
        self._forget(gone := [id_ for id_, node in found.items() if node is None])
        return self._learn(node for node in found.values() if node is not None) or bool(gone)

    def _learn(self, nodes: Iterable[BaseNode]) -> bool:
        news = False
        for node in nodes:
            old, self._nodes[node.node_id] = self._nodes.get(node.node_id), node
            if old is None or (old.get_content(), old.metadata) != (
                node.get_content(),
                node.metadata,
            ):
                self._records.put(node.node_id, node.get_content(), node.metadata)
                news = True
        return news

    def _forget(self, ids: Iterable[str]) -> None:
        for id_ in ids:
            self._nodes.pop(id_, None)
            self._records.remove([id_])


def _fields(node: BaseNode) -> dict[str, object]:
    """As a vector store keeps them."""
    return node.metadata | dict.fromkeys(("doc_id", "document_id", "ref_doc_id"), node.ref_doc_id)
