"""p3fusion for Chroma: an embedding function, hybrid search, and the store of a code index."""

from importlib import import_module
from typing import TYPE_CHECKING

from wrapt import register_post_import_hook

from p3fusion.lazy import lazy_exports

if TYPE_CHECKING:
    from p3fusion_chroma.collection import open_collection
    from p3fusion_chroma.embedding import P3EmbeddingFunction
    from p3fusion_chroma.evaluation import evaluate_collection
    from p3fusion_chroma.hybrid import hybrid_search
    from p3fusion_chroma.location import open_index

__all__ = [
    "P3EmbeddingFunction",
    "evaluate_collection",
    "hybrid_search",
    "open_collection",
    "open_index",
]

# Importing Chroma takes a second, which a keyword search or an idle ingest should not pay.
__getattr__ = lazy_exports(
    __name__,
    P3EmbeddingFunction="embedding",
    evaluate_collection="evaluation",
    hybrid_search="hybrid",
    open_collection="collection",
    open_index="location",
)

# Chroma has no entry points: the function must be registered as soon as both are imported.
register_post_import_hook(lambda _: import_module(f"{__name__}.embedding"), "chromadb")
