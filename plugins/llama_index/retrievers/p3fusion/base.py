"""CodeIndex behind LlamaIndex's retriever interface."""

import asyncio
import uuid
from collections.abc import Iterable

from llama_index.core.callbacks import CallbackManager
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from p3fusion.arguments import several
from p3fusion.embedding.options import Location
from p3fusion.index import CodeIndex, Hit, Mode
from p3fusion_chroma import open_index

_CITATION = ("path", "cell", "start_line", "end_line", "symbol")
_BOOKKEEPING = ("language", "stale")


class P3Retriever(BaseRetriever):
    """The search of `p3fusion query`: the same ranking and filters, on the same index.

    Args:
        index: an ingested folder, a Chroma folder or server's URL, or the result of `open_index`.
        similarity_top_k: how many nodes to return.
        mode: "hybrid", "dense" or "keyword".
        path: files, folders or globs to look in, relative to the ingested folder.
        language: languages to look in.
    """

    def __init__(
        self,
        index: CodeIndex | Location = ".",
        *,
        similarity_top_k: int = 10,
        mode: Mode = "hybrid",
        path: str | Iterable[str] | None = None,
        language: str | Iterable[str] | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        super().__init__(callback_manager)
        self.index = index if isinstance(index, CodeIndex) else open_index(index)
        self.similarity_top_k = similarity_top_k
        self.mode = mode
        self.path = several(path)
        self.language = several(language)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        hits = self.index.search(
            query_bundle.query_str,
            self.similarity_top_k,
            mode=self.mode,
            path=self.path,
            language=self.language,
        )
        return [NodeWithScore(node=_node_of(hit), score=hit.score) for hit in hits]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)


def _node_of(hit: Hit) -> TextNode:
    metadata = {key: value for key in _CITATION + _BOOKKEEPING if (value := getattr(hit, key))}
    # A stale hit's text is no longer at its lines, so a model must not cite them.
    unsure = ["start_line", "end_line"] if hit.stale else []
    identity = ascii((hit.path, hit.cell, hit.start_line, hit.text))
    return TextNode(
        id_=str(uuid.uuid5(uuid.NAMESPACE_URL, identity)),
        text=hit.text,
        metadata=metadata,
        excluded_embed_metadata_keys=[key for key in metadata if key != "symbol"],
        excluded_llm_metadata_keys=[*_BOOKKEEPING, *unsure],
    )
