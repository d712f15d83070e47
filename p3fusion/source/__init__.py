"""From a folder to chunks: walk the tree, read its files, cut them up."""

from p3fusion.source.chunking import (
    Chunk,
    ParsedFile,
    chunk_source,
    definitions_from_chunks,
    parse_source,
    text_of_chunks,
)
from p3fusion.source.definitions import Definition
from p3fusion.source.packing import MAX_CHUNK_SIZE
from p3fusion.source.reading import SourceText, decode, read_file, read_source
from p3fusion.source.rules import Rules, Skipped
from p3fusion.source.secrets import MASK, has_secret_name, mask_secrets
from p3fusion.source.subtree import Subtree
from p3fusion.source.walking import SourceFile, walk

__all__ = [
    "MASK",
    "MAX_CHUNK_SIZE",
    "Chunk",
    "Definition",
    "ParsedFile",
    "Rules",
    "Skipped",
    "SourceFile",
    "SourceText",
    "Subtree",
    "chunk_source",
    "decode",
    "definitions_from_chunks",
    "has_secret_name",
    "mask_secrets",
    "parse_source",
    "read_file",
    "read_source",
    "text_of_chunks",
    "walk",
]
