"""Arguments that take one value or many."""

from collections.abc import Iterable


def several(value: str | Iterable[str] | None) -> tuple[str, ...]:
    """One string or many, without the empty ones."""
    return tuple(filter(None, [value] if isinstance(value, str) else value or ()))
