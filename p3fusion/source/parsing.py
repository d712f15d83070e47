"""Running tree-sitter: load a grammar on first use, parse, and match the language's queries."""

from __future__ import annotations

import re
import time
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from p3fusion.source.grammars import DATA_GRAMMARS, GRAMMARS
from p3fusion.source.lines import Lines, Span

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

Match = dict[str, list["Node"]]

# Written code is far shallower. Looking no deeper keeps machine-made nesting cheap.
MAX_DEPTH = 60
# A parse is given up past either limit, and the text is then cut by lines. The first bounds memory:
# tree-sitter reports once per hundred operations, and this many suffice for over 1 MB of code.
_MAX_PROGRESS_REPORTS = 12_000
# Some grammars take quadratic time to recover from errors. Sound code needs far less.
_MAX_CPU_SECONDS = 3
_READ_SIZE = 4096
_ALL_GRAMMARS = GRAMMARS | DATA_GRAMMARS
_INDENT = re.compile(r"[ \t]*")


def parse(language: str, text: str) -> tuple[Node, list[Match]]:
    """The root of the text's syntax tree, and the captures of each match of the queries."""
    from tree_sitter import QueryCursor

    root = syntax_tree(language, text)
    cursor = QueryCursor(_query(language))
    cursor.set_max_start_depth(MAX_DEPTH)
    return root, [captures for _, captures in cursor.matches(root)]


def syntax_tree(language: str, text: str) -> Node:
    # Some grammars end a statement only at a line break.
    source = text.encode(errors="replace") + b"\n"
    for pattern, replacement in _ALL_GRAMMARS[language].masks:
        source = re.sub(pattern, replacement, source)
    return _parse_within_limits(_grammar(language), source)


def rows_of(node: Node, lines: Lines) -> Span:
    """The first and last row that hold any of a node."""
    first, end = node.start_point[0], lines.whole[1]
    last, column = node.end_point
    # Some nodes take in the line break and the indentation that follow them.
    if first < last <= end and _INDENT.fullmatch(lines.rows[last], 0, column):
        last -= 1
    return min(first, end), min(last, end)


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _parse_within_limits(grammar: Language, source: bytes) -> Node:
    from tree_sitter import Parser

    reports, deadline = count(), time.thread_time() + _MAX_CPU_SECONDS

    def give_up(_offset: int, _has_error: bool) -> bool:
        return next(reports) > _MAX_PROGRESS_REPORTS or time.thread_time() > deadline

    try:
        # Progress is reported only when the text comes from a callback.
        tree = Parser(grammar).parse(
            lambda offset, _point: source[offset : offset + _READ_SIZE], progress_callback=give_up
        )
    except ValueError:
        tree = Parser(grammar).parse(b"")
    return tree.root_node


@cache
def _grammar(language: str) -> Language:
    from tree_sitter import Language

    spec = _ALL_GRAMMARS[language]
    return Language(getattr(import_module(spec.module), spec.entry)())


@cache
def _query(language: str) -> Query:
    from tree_sitter import Query

    names = GRAMMARS[language].queries
    files = (Path(__file__).parent / "queries" / f"{name}.scm" for name in names)
    return Query(_grammar(language), "".join(file.read_text("utf-8") for file in files))
