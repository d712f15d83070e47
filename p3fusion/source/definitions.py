"""What a file defines, and where."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Definition:
    """A named part of a file. Lines count from 1, within `cell` in a notebook.

    `kind` is "function", "type", "scope" (a block that only qualifies names), "value" or "section".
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
