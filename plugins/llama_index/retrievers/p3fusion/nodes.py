"""Hits and Chroma's records as LlamaIndex's nodes."""

import uuid
from typing import TYPE_CHECKING

from llama_index.core.schema import BaseNode, NodeWithScore, TextNode
from llama_index.core.vector_stores.utils import metadata_dict_to_node

from p3fusion.index import Hit, Hits

if TYPE_CHECKING:
    from p3fusion_chroma.reading import Record

_CITATION = ("repository", "path", "cell", "start_line", "end_line", "symbol", "signature")
_BOOKKEEPING = ("language", "stale", "line", "partial")


class NodeInRepository(NodeWithScore):
    """A result of a search of several. The name stands here, so the node can stay as it was."""

    repository: str


def node_of_hit(hit: Hit, among: Hits) -> TextNode:
    metadata = {key: value for key in _CITATION + _BOOKKEEPING if (value := getattr(hit, key))}
    if among.doubtful:
        metadata["doubtful"] = True
    # A stale hit's text is no longer at its lines, so a model must not cite them.
    unsure = ["start_line", "end_line"] if hit.stale else []
    place = f"{hit.repository}/{hit.path}" if hit.repository else hit.path
    identity = ascii((place, hit.cell, hit.start_line, hit.text))
    return TextNode(
        id_=str(uuid.uuid5(uuid.NAMESPACE_URL, identity)),
        text=hit.text,
        metadata=metadata,
        excluded_embed_metadata_keys=[key for key in metadata if key != "symbol"],
        excluded_llm_metadata_keys=[*_BOOKKEEPING, "doubtful", *unsure],
    )


def node_of_record(record: "Record") -> BaseNode:
    """The node that LlamaIndex stored, or else one with the record's id and metadata."""
    metadata = record.metadata or {}
    if "_node_content" in metadata:
        return metadata_dict_to_node(metadata, text=record.text)
    return TextNode(id_=record.id, text=record.text or "", metadata=metadata)
