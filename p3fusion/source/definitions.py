"""What a file defines, and where."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

# A symbol is embedded with each of its chunks, so it must not crowd out the code.
MAX_SYMBOL_SIZE = 200


@dataclass(frozen=True, slots=True)
class Definition:
    """A named part of a file. Lines count from 1, within `cell` in a notebook.

    `kind` is "function", "type", "scope" (a block that only qualifies names, or a group of tests),
    "value", "test" (named by its title), "key" (of YAML, TOML or JSON) or "section".
    `start_line` is the top of its comments and attributes. `parent` is the position, among the
    file's definitions, of the one that holds it.
    """

    symbol: str
    name: str
    kind: str
    start_line: int
    name_line: int
    end_line: int
    parent: int | None = None
    cell: int | None = None

    @classmethod
    def at(cls, symbol: str, name: str, kind: str, first: int, name_row: int, last: int) -> Self:
        """From rows, which count from 0."""
        names = symbol[-MAX_SYMBOL_SIZE:], name[:MAX_SYMBOL_SIZE]
        return cls(*names, kind, first + 1, name_row + 1, last + 1)


def nested(found: Iterable[tuple[tuple[int, int], Definition]]) -> list[Definition]:
    """The definitions in order, with their parents, from where each starts and stops."""
    definitions: list[Definition] = []
    around: list[tuple[tuple[int, int], int]] = []
    for extent, definition in sorted(found, key=lambda each: each[0][0]):
        while around and (around[-1][0] == extent or around[-1][0][1] <= extent[0]):
            around.pop()
        definitions.append(replace(definition, parent=around[-1][1]) if around else definition)
        around.append((extent, len(definitions) - 1))
    return definitions
