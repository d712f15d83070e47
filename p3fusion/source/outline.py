"""The definitions in a source text, as the queries in `queries/` mark them.

A query captures a definition's `@name`, the `@owner` written beside it if any, and the whole as:

    @function   a function or method
    @type       a class, type or module
    @scope      a block that qualifies the names in it but defines none, such as Rust's `impl`
    @value      a constant, variable or alias; it does not count in a function or a `@closure`

A `@comment` or `@attribute` that starts its line belongs to whatever directly follows it.
A `@body` is the rest of a definition, where the grammar makes that a node of its own.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from p3fusion.source.definitions import MAX_SYMBOL_SIZE
from p3fusion.source.grammars import GRAMMARS
from p3fusion.source.lines import Lines, Span
from p3fusion.source.parsing import Match, parse, rows_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# When several patterns capture one name, the earliest kind here wins.
_KINDS = ("function", "type", "scope", "value")
_TYPE_ARGUMENTS = re.compile(r"(?<=\w)(?<!operator)[<\[].*[>\]]|^[*&]+(?:mut )?\b|`|^::", re.DOTALL)
_SEPARATOR = re.compile(r"(?<=[\w$])\s*(?:::|[.:])\s*(?=[\w$~#])")
_NAMELESS = frozenset({"", "_"})
_NAMELESS_OWNERS = frozenset({"this", "prototype", "module", "exports"})
_LINE_START = re.compile(r"\s*(?:template\s*)?")
# These say that they document what follows, so a blank line does not part them from it.
_DOC_MARKER = re.compile(r"\s*(?:/\*\*(?!\*)|-- \||@doc\b)")


@dataclass(slots=True)
class Declaration:
    """A definition as the parser sees it: by rows from 0, with its node."""

    kind: str
    name: str
    symbol: str
    first: int  # the top of its comments and attributes
    name_row: int
    last: int
    parent: Declaration | None
    node: Node
    start_byte: int
    end_byte: int


class Outline:
    """A parsed text: its tree, its comments, and its definitions in the order they start."""

    def __init__(self, language: str, lines: Lines) -> None:
        self._lines = lines
        self.root, matches = parse(language, lines.text)
        comments = self._line_starters(matches, "comment")
        self.comment_rows = {row for first, last in comments for row in range(first, last + 1)}
        self._tops: dict[int, int] = {}
        for first, last in sorted(comments + self._line_starters(matches, "attribute")):
            top = self._tops.setdefault(last + 1, self.top_of(first))
            gap_below = last < lines.whole[1] and lines.is_blank(last + 1)
            if gap_below and _DOC_MARKER.match(lines.rows[top]):
                self._tops[last + 2] = top
        self.matches = matches
        written = self._nest(matches)
        # A run of overloads is cut as one function, but listed one by one.
        self.definitions = _joined(written)
        self.declarations = self.definitions if GRAMMARS[language].has_clauses else written

    def top_of(self, row: int) -> int:
        """The first row of the comments and attributes above a row, or the row itself."""
        return self._tops.get(row, row)

    def _line_starters(self, matches: list[Match], capture: str) -> list[Span]:
        spans = []
        for node in (match[capture][0] for match in matches if capture in match):
            first, last = rows_of(node, self._lines)
            if _LINE_START.fullmatch(self._lines.rows[first], 0, node.start_point[1]):
                spans.append((first, last))
        return spans

    def _nest(self, matches: list[Match]) -> list[Declaration]:
        named = {
            match["name"][0].start_byte: (kind, match)
            for kind in reversed(_KINDS)
            for match in matches
            if kind in match
        }
        closures = [("closure", match) for match in matches if "closure" in match]
        definitions: list[Declaration] = []
        around: list[Declaration] = []
        code_end = 0
        for kind, match in sorted([*named.values(), *closures], key=_position):
            node = match[kind][0]
            if kind == "value" and node.start_byte < code_end:
                continue
            if kind in ("function", "closure"):
                code_end = max(code_end, _end_of(match, kind).end_byte)
            while around and (around[-1].node == node or around[-1].end_byte <= node.start_byte):
                around.pop()
            definition = self._define(match, kind, around[-1] if around else None)
            if definition is not None:
                definitions.append(definition)
                around.append(definition)
        return definitions

    def _define(self, match: Match, kind: str, parent: Declaration | None) -> Declaration | None:
        names = [_declared_name(node) for node in (*match.get("owner", ()), *match.get("name", ()))]
        parts = [part for name in names for part in _parts(name)]
        if not parts:
            return None
        owners = [part for part in parts[:-1] if part not in _NAMELESS_OWNERS]
        symbol = ".".join([*([parent.symbol] if parent else ()), *owners, parts[-1]])
        node, end = match[kind][0], _end_of(match, kind)
        first, last = rows_of(node, self._lines)[0], rows_of(end, self._lines)[1]
        name_row = rows_of(names[-1], self._lines)[0]
        # Grammars that go by indentation count the next definition's comment in with this one.
        while last > name_row and (last in self.comment_rows or self._lines.is_blank(last)):
            last -= 1
        top = self.top_of(first)
        symbol = symbol[-MAX_SYMBOL_SIZE:]
        extent = node.start_byte, end.end_byte
        return Declaration(kind, parts[-1], symbol, top, name_row, last, parent, node, *extent)


def _end_of(match: Match, kind: str) -> Node:
    return match.get("body", match[kind])[0]


def _joined(written: list[Declaration]) -> list[Declaration]:
    joined: list[Declaration] = []
    for each in written:
        if joined and _continues(joined[-1], each):
            joined[-1] = replace(joined[-1], last=each.last, node=each.node, end_byte=each.end_byte)
        else:
            joined.append(each)
    return joined


def _position(found: tuple[str, Match]) -> tuple[int, int]:
    kind, match = found
    return match[kind][0].start_byte, match.get("name", match[kind])[0].start_byte


def _continues(previous: Declaration, definition: Declaration) -> bool:
    """Whether this is one more clause or overload of the last function, with no doc of its own."""
    return (
        previous.symbol == definition.symbol
        and previous.kind == definition.kind == "function"
        and definition.first == definition.name_row <= previous.last + 2
    )


def _declared_name(node: Node) -> Node:
    """The name inside a C declarator such as `*(*name)(int)`; any other node as it is."""
    while node.type.endswith("_declarator") and node.named_child_count:
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return node


def _parts(name: Node) -> list[str]:
    written = _TYPE_ARGUMENTS.sub("", text_of(name)[:MAX_SYMBOL_SIZE])
    return [" ".join(part.split()) for part in _SEPARATOR.split(written) if part not in _NAMELESS]
