"""A source tree as LlamaIndex documents, by the rules of `p3fusion ingest`."""

from llama_index.readers.p3fusion.base import P3Reader

__all__ = ["P3Reader"]
