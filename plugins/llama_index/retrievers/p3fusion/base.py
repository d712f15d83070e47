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

_CITATION = ("path", "cell", "start_line", "end_line", "symbol", "signature")
_BOOKKEEPING = ("language", "stale", "line", "partial")


class P3Retriever(BaseRetriever):
    """The search of `p3fusion query`: the same ranking and filters, on the same index.

    Args:
        index: an ingested folder, a Chroma folder or server's URL, or the result of `open_index`.
        similarity_top_k: how many nodes to return.
        mode: "hybrid", "dense" or "keyword".
        path: files, folders or globs to look in, relative to the ingested folder.
        language: languages to look in.
        exclude: files, folders or globs to leave out.
        per_file: whether to return only the best node of each file.
    """

    def __init__(
        self,
        index: CodeIndex | Location = ".",
        *,
        similarity_top_k: int = 10,
        mode: Mode = "hybrid",
        path: str | Iterable[str] | None = None,
        language: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        per_file: bool = False,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        super().__init__(callback_manager)
        self.index = index if isinstance(index, CodeIndex) else open_index(index)
        self.similarity_top_k = similarity_top_k
        self.mode = mode
        self.path = several(path)
        self.language = several(language)
        self.exclude = several(exclude)
        self.per_file = per_file

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        hits = self.index.search(
            query_bundle.query_str,
            self.similarity_top_k,
            mode=self.mode,
            path=self.path,
            language=self.language,
            exclude=self.exclude,
            per_file=self.per_file,
        )
        return [NodeWithScore(node=_node_of(hit, hits.doubtful), score=hit.score) for hit in hits]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)


def _node_of(hit: Hit, doubtful: bool) -> TextNode:
    metadata = {key: value for key in _CITATION + _BOOKKEEPING if (value := getattr(hit, key))}
    if doubtful:
        metadata["doubtful"] = True
    # A stale hit's text is no longer at its lines, so a model must not cite them.
    unsure = ["start_line", "end_line"] if hit.stale else []
    identity = ascii((hit.path, hit.cell, hit.start_line, hit.text))
    return TextNode(
        id_=str(uuid.uuid5(uuid.NAMESPACE_URL, identity)),
        text=hit.text,
        metadata=metadata,
        excluded_embed_metadata_keys=[key for key in metadata if key != "symbol"],
        excluded_llm_metadata_keys=[*_BOOKKEEPING, "doubtful", *unsure],
    )
