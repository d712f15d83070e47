"""Cutting source code along its syntax tree."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from p3fusion.source.lines import Lines, Span
from p3fusion.source.outline import Declaration, Outline
from p3fusion.source.packing import MAX_CHUNK_SIZE, pack
from p3fusion.source.parsing import MAX_DEPTH, rows_of

if TYPE_CHECKING:
    from tree_sitter import Node

# Definitions share a chunk only up to this size: a vector of several ideas matches none well.
_MAX_SHARED_SIZE = 500
# A doc comment this long can be found alone, so it is cut off to keep its function whole.
_LONG_DOC_SIZE = 500
# The depth of a cut of last resort: under a doc comment or signature, or above a closing bracket.
_GLUED = MAX_DEPTH + 1

_name_row = attrgetter("name_row")


def cut_code(outline: Outline, lines: Lines) -> Iterator[tuple[Span, str, tuple[str, ...]]]:
    """The rows of each chunk, its symbol, and the names that it defines."""
    depths = _statement_depths(outline, lines)
    limits = _edge_limits(outline, lines, depths)
    definitions = sorted(outline.definitions, key=_name_row)
    for first, last in pack(lines, lines.whole, depths, limits):
        start = bisect_left(definitions, first, key=_name_row)
        stop = bisect_right(definitions, last, key=_name_row)
        inside = definitions[start:stop]
        # A long doc comment fills chunks of its own, above the name that it belongs to.
        documented = [each for each in definitions[stop : stop + 1] if each.first <= last]
        around = definitions[start - 1] if start else None
        while around and around.last < (first + last) // 2:
            around = around.parent
        subject = _subject(inside + documented, around, (first, last))
        names = dict.fromkeys(each.name for each in inside if each.kind != "scope")
        yield (first, last), subject.symbol if subject else "", tuple(names)


def _statement_depths(outline: Outline, lines: Lines) -> dict[int, int]:
    """The rows where a child of an oversized node starts, each with its depth in the tree."""
    depths: dict[int, int] = {}
    level = [outline.root]
    for depth in range(MAX_DEPTH):
        parents, level = level, []
        for parent in parents:
            previous_last, opened = parent.start_point[0] if depth else -1, depth == 0
            body = parent.child_by_field_name("body")
            for child in parent.children:
                first, last = rows_of(child, lines)
                top = outline.top_of(first)
                if first > previous_last:
                    glued = not opened or not child.is_named or child == body
                    depths.setdefault(top, _GLUED if glued else depth)
                oversized = lines.size(top, last) > MAX_CHUNK_SIZE
                if oversized and first not in outline.comment_rows:
                    depths.setdefault(first, _GLUED)
                if first < last and (child == body or _must_open(child, lines, top)):
                    level.append(child)
                previous_last, opened = last, opened or child.is_named
    return depths


def _must_open(node: Node, lines: Lines, top: int) -> bool:
    """Whether a node, with the comments from row `top` down, is to be cut between its children."""
    first, last = rows_of(node, lines)
    start = first if lines.size(top, first - 1) >= _LONG_DOC_SIZE else top
    return node.is_error or lines.size(start, last) > MAX_CHUNK_SIZE


def _edge_limits(outline: Outline, lines: Lines, depths: dict[int, int]) -> dict[int, int]:
    """The largest chunk that may cross the cut above or below a definition."""
    statements = sorted(row for row, depth in depths.items() if depth != _GLUED)
    limits: dict[int, int] = {}
    for definition in outline.definitions:
        if definition.kind == "value" or definition.first not in depths:
            continue
        # No part of a long function shares a chunk with its neighbour.
        long = lines.size(definition.first, definition.last) > _MAX_SHARED_SIZE
        limit = 0 if long and definition.kind == "function" else _MAX_SHARED_SIZE
        below = bisect_right(statements, definition.last)
        for row in (definition.first, *statements[below : below + 1]):
            limits[row] = min(limit, limits.get(row, limit))
    return limits


def _subject(
    starting: list[Declaration], around: Declaration | None, span: Span
) -> Declaration | None:
    """The definition that names a chunk: of those that start in it, the one that fills most."""
    first, last = span

    def share(definition: Declaration) -> float:
        return (min(definition.last, last) - max(definition.first, first) + 1) / (last - first + 1)

    # A small constant, or a small helper within a function, is not what its chunk is about.
    in_function = around is not None and around.kind == "function"
    candidates = [
        each for each in starting if share(each) > 0.5 or not (in_function or each.kind == "value")
    ]
    return max(candidates, key=lambda each: (each.kind != "scope", share(each)), default=around)
