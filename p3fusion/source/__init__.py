"""From a folder to chunks: walk the tree, read its files, cut them up."""

from p3fusion.source.chunking import Chunk, chunk_source
from p3fusion.source.doc_pairs import DocPair, mine_pairs
from p3fusion.source.packing import MAX_CHUNK_SIZE
from p3fusion.source.reading import decode, read_source
from p3fusion.source.rules import Rules, Skipped
from p3fusion.source.secrets import is_secret
from p3fusion.source.walking import SourceFile, walk

__all__ = [
    "MAX_CHUNK_SIZE",
    "Chunk",
    "DocPair",
    "Rules",
    "Skipped",
    "SourceFile",
    "chunk_source",
    "decode",
    "is_secret",
    "mine_pairs",
    "read_source",
    "walk",
]
