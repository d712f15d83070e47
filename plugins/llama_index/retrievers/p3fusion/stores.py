"""From what a user hands to P3Retriever to the store that it searches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from llama_index.core import Settings, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.schema import BaseNode

from llama_index.retrievers.p3fusion.filters import Filters, as_where
from llama_index.retrievers.p3fusion.node_store import NodeStore, WordsFrom
from llama_index.retrievers.p3fusion.nodes import node_of_record
from p3fusion.errors import P3Error
from p3fusion.ranking.stores.parts import Embed, Part, Query
from p3fusion.ranking.stores.together import RecordStore
from p3fusion_chroma.store import load_chroma

if TYPE_CHECKING:
    from p3fusion_chroma.reading import Record


@dataclass(frozen=True)
class NamedStore:
    """A `RecordStore` whose records are nodes, each with the store's name."""

    name: str
    words_from: WordsFrom
    inner: "RecordStore[BaseNode | Record]"

    def part(self, query: Query) -> Part:
        return self.inner.part(query)

    def fetch(self, chunk_ids: Sequence[int]) -> tuple[dict[int, tuple[str, BaseNode]], bool]:
        found, same = self.inner.fetch(chunk_ids)
        nodes = {
            id_: it if isinstance(it, BaseNode) else node_of_record(it) for id_, it in found.items()
        }
        return {id_: (self.name, node) for id_, node in nodes.items()}, same

    def reread(self) -> None:
        self.inner.reread()


@dataclass(frozen=True)
class StoreOptions:
    filters: Filters
    embed_model: BaseEmbedding | None
    nodes: Iterable[BaseNode] | None
    # One for each model, so that stores which share it embed a question once.
    _functions: dict[int, Embed] = field(default_factory=dict)

    def open(self, given: object, name: str | None) -> NamedStore:
        index = given if isinstance(given, VectorStoreIndex) else None
        collection = getattr(index.vector_store, "client", None) if index else given
        embed = self._function(self.embed_model or (index._embed_model if index else None))
        if isinstance(collection, load_chroma().Collection):
            from p3fusion_chroma.hybrid import CollectionStore

            # `Settings.embed_model` would fall back to OpenAI's service.
            otherwise = self._function(Settings._embed_model)
            store = CollectionStore(collection, as_where(self.filters), embed, otherwise)
            return NamedStore(name or collection.name, "collection", store)
        if index is None or embed is None:
            raise P3Error(
                f"P3Retriever cannot search a {type(given).__name__}. Give it a VectorStoreIndex, "
                "a Chroma collection, an ingested folder or its index, or a list of these."
            )
        if isinstance(self.filters, dict):
            raise P3Error("only Chroma takes a dict as `filters`. Use MetadataFilters.")
        listed = NodeStore(index, self.filters, embed, self.nodes)
        return NamedStore(name or index.index_id, listed.words_from, listed)

    def _function(self, model: BaseEmbedding | None) -> Embed | None:
        if model is None:
            return None
        return self._functions.setdefault(
            id(model), lambda texts: [model.get_query_embedding(text) for text in texts]
        )
