"""LlamaIndex's metadata filters, for Chroma and for nodes in memory."""

from collections.abc import Mapping
from typing import Any

from llama_index.core.vector_stores.types import MetadataFilter, MetadataFilters
from llama_index.core.vector_stores.utils import build_metadata_filter_fn

from p3fusion.errors import P3Error

Filters = MetadataFilters | dict[str, Any] | None

_IN_CHROMA = {"==": "eq", "!=": "ne", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte"} | {
    same: same for same in ("in", "nin", "contains", "and", "or")
}


def as_where(filters: Filters | MetadataFilter) -> dict[str, Any] | None:
    """A dict is one already."""
    if isinstance(filters, MetadataFilter):
        return {filters.key: {_chroma_name(filters.operator.value): filters.value}}
    if not isinstance(filters, MetadataFilters):
        return filters
    condition = _chroma_name(filters.condition.value if filters.condition else "and")
    inner = [where for each in filters.filters if (where := as_where(each))]
    return {condition: inner} if inner[1:] else next(iter(inner), None)


def passes(metadata: Mapping[str, Any], filters: MetadataFilters | MetadataFilter) -> bool:
    """LlamaIndex's own test, which takes no nested filters."""
    if isinstance(filters, MetadataFilter):
        return build_metadata_filter_fn(lambda _: metadata, MetadataFilters(filters=[filters]))("")
    met = [passes(metadata, each) for each in filters.filters]
    by_condition = {"or": any(met) or not met, "not": not any(met)}
    return by_condition.get(filters.condition.value if filters.condition else "", all(met))


def _chroma_name(name: str) -> str:
    if name not in _IN_CHROMA:
        raise P3Error(f'Chroma cannot filter with "{name}". It has {", ".join(_IN_CHROMA)}.')
    return f"${_IN_CHROMA[name]}"
