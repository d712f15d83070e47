"""p3fusion's ranking behind LlamaIndex's retriever interface."""

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from llama_index.core import VectorStoreIndex
from llama_index.core.callbacks import CallbackManager
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import BaseNode, NodeWithScore, QueryBundle
from llama_index.core.storage.docstore import BaseDocumentStore

from llama_index.retrievers.p3fusion.filters import Filters
from llama_index.retrievers.p3fusion.node_store import WordsFrom
from llama_index.retrievers.p3fusion.nodes import NodeInRepository, node_of_hit
from llama_index.retrievers.p3fusion.stores import StoreOptions
from p3fusion.arguments import several
from p3fusion.embedding.options import Location
from p3fusion.errors import P3Error
from p3fusion.index import CodeIndex, Mode, Repositories
from p3fusion.index.scope import Scope
from p3fusion.ranking import Question, Request
from p3fusion.ranking.stores.parts import Query
from p3fusion.ranking.stores.together import search_together
from p3fusion_chroma import open_index

if TYPE_CHECKING:
    from chromadb import Collection

Searched: TypeAlias = "CodeIndex | Location | VectorStoreIndex | Collection"


class P3Retriever(BaseRetriever):
    """The search of `p3fusion query`, on an index of ours or on the store that you have.

    Args:
        index: an ingested folder, a Chroma folder or server's URL, or the result of `open_index`;
            a `VectorStoreIndex` or a Chroma collection, which is only read; or several of these,
            as a list or by name.
        similarity_top_k: how many nodes to return.
        mode: "hybrid", "dense" or "keyword".
        path: in an index of ours, files, folders or globs to look in.
        language: in an index of ours, languages to look in.
        exclude: in an index of ours, files, folders or globs to leave out.
        per_file: whether to return only the best node of each file.
        filters: in your store, `MetadataFilters` or a Chroma `where`.
        embed_model: what embedded your store, if its index or collection does not know.
        nodes: the nodes or the docstore of a vector store that cannot be listed.

    `words_from` tells, for each in order, where the words that are searched come from.
    """

    def __init__(
        self,
        index: "Searched | Sequence[Searched] | Mapping[str, Searched]" = ".",
        *,
        similarity_top_k: int = 10,
        mode: Mode = "hybrid",
        path: str | Iterable[str] | None = None,
        language: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        per_file: bool = False,
        filters: Filters = None,
        embed_model: BaseEmbedding | None = None,
        nodes: Iterable[BaseNode] | BaseDocumentStore | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        super().__init__(callback_manager, getattr(index, "_object_map", None))
        self.similarity_top_k, self.mode = similarity_top_k, mode
        self.path, self.language = several(path), several(language)
        self.exclude, self.per_file = several(exclude), per_file
        self.index = _opened(index)
        self._is_several = isinstance(index, list | tuple | Mapping)
        listed = index if isinstance(index, list | tuple) else [self.index]
        pairs = index.items() if isinstance(index, Mapping) else ((None, it) for it in listed)
        given = [(name, _opened(each)) for name, each in pairs]
        ours = [(name, each) for name, each in given if isinstance(each, CodeIndex)]
        if not given or (nodes is not None and given[1:]):
            raise P3Error("give P3Retriever something to search, and with `nodes=` only one index.")
        if filters is not None and ours:
            raise P3Error("an index of p3fusion's takes `path` and `language`, not `filters`.")
        if (self.path or self.language or self.exclude) and len(ours) < len(given):
            raise P3Error("your own store takes `filters`, not `path`, `language` or `exclude`.")
        nodes = nodes.docs.values() if isinstance(nodes, BaseDocumentStore) else nodes
        options = StoreOptions(filters, embed_model, nodes)
        opened = [None if isinstance(it, CodeIndex) else options.open(it, n) for n, it in given]
        self._stores = [store for store in opened if store]
        self.words_from: list[WordsFrom] = [it.words_from if it else "index" for it in opened]
        named = {name: each for name, each in ours if name is not None}
        self._ours = None
        if ours and self._is_several:
            self._ours = Repositories(named or [each for _, each in ours])

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        text, wordings = query_bundle.query_str, query_bundle.custom_embedding_strs or ()
        limit, mode, path, language = self.similarity_top_k, self.mode, self.path, self.language
        if isinstance(index := self.index, CodeIndex):
            hits = index.search(
                text,
                limit,
                mode=mode,
                path=path,
                language=language,
                exclude=self.exclude,
                per_file=self.per_file,
                embed_as=wordings,
            )
            return [NodeWithScore(node=node_of_hit(hit, hits), score=hit.score) for hit in hits]
        # Nothing tells which model made a ready vector, so it serves only one store of the user's.
        vector = None if self._is_several else query_bundle.embedding
        query = Query(Question.read(text), Request(limit, mode, self.per_file), wordings, vector)
        if self._ours:
            found = self._ours.search_with(
                self._stores, query, Scope.of(path, language, self.exclude)
            )
        else:
            found = search_together(query, [], self._stores)
        results = [
            (hit.repository or "", node_of_hit(hit, found.hits), hit.score) for hit in found.hits
        ]
        merged = [*results, *((name, node, score) for (name, node), score in found.records)]
        return [
            NodeInRepository(node=node, score=score, repository=name)
            if self._is_several
            else NodeWithScore(node=node, score=score)
            for name, node, score in sorted(merged, key=lambda each: -each[2])[:limit]
        ]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)

    def _handle_recursive_retrieval(
        self, query_bundle: QueryBundle, nodes: list[NodeWithScore]
    ) -> list[NodeWithScore]:
        """LlamaIndex drops a node whose id it has seen, and two stores may use the same ids."""
        return (
            nodes if self._is_several else super()._handle_recursive_retrieval(query_bundle, nodes)
        )

    async def _ahandle_recursive_retrieval(
        self, query_bundle: QueryBundle, nodes: list[NodeWithScore]
    ) -> list[NodeWithScore]:
        if self._is_several:
            return nodes
        return await super()._ahandle_recursive_retrieval(query_bundle, nodes)


def _opened(given: object) -> object:
    return open_index(given) if isinstance(given, str | os.PathLike) else given
