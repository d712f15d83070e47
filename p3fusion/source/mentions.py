"""What a name is at some place in a text: a call, an import, part of a comment, and so on."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from p3fusion.source.grammars import GRAMMARS
from p3fusion.source.isolation import isolated
from p3fusion.source.parsing import syntax_tree

if TYPE_CHECKING:
    from tree_sitter import Node

# The grammars name their nodes alike enough for one set of patterns.
_COMMENT_NODE = re.compile(r"comment|haddock")
_STRING_NODE = re.compile(r"string|heredoc|quoted_content|_text$|template_(?:chars|literal)|regex")
_IMPORT_NODE = re.compile(
    r"import|use_declaration|using_directive|preproc_include|export_specifier"
)
_CALL_NODE = re.compile(
    r"call|invocation|^new_|creation|^apply$|^command$|^decorator$|message_expression"
    r"|jsx_(?:opening|self_closing)"
)
_CALLEE_FIELDS = ("method", "function", "name", "constructor", "type")
# An import or a call lies no further above its names, and each step up costs the tree's depth.
_MOST_ANCESTORS = 6

_IMPORT_LINE = re.compile(
    r"\s*(?:(?:import|use|alias|require(?:_relative)?|library)[ (]|from \S+ import |#\s*include\b)"
    r"|.{0,200}= ?(?:require|@import)[ (]"
)
_AFTER_COMMENT_MARK = re.compile(r"^\s*(?:[;%]|#(?!define)|\*\s)|(?:^|\s)(?://|/\*|#\s|--\s|<!--)")
_ARGUMENTS = re.compile(r"!?(?:(?:::)?<[^()]{0,80}>)?\(")
# Only this much of a line before a name is looked at, so that a huge line takes no longer.
_CONTEXT_SIZE = 500


class Mention(NamedTuple):
    """Where a name stands: its row, and its first and last column but one, all from 0."""

    row: int
    start: int
    stop: int


def kinds_of(
    mentions: Sequence[Mention], lines: Sequence[str], language: str, *, parse: bool
) -> list[str]:
    """Each one's kind: "call", "reference", "import", "string" or "comment".

    Without a grammar, or unless asked to `parse`, each line is judged by itself.
    """
    parsed = None
    if parse and language in GRAMMARS:
        parsed = isolated(_by_tree, mentions, lines, language)
    kinds = parsed or [None] * len(mentions)
    return [_by_line(m, lines[m.row], kind) for m, kind in zip(mentions, kinds, strict=True)]


def _by_line(mention: Mention, line: str, parsed: str | None) -> str:
    if parsed not in (None, "reference"):
        return parsed
    if _IMPORT_LINE.match(line):
        return "import"
    before = line[max(0, mention.start - _CONTEXT_SIZE) : mention.start]
    if parsed is None and _AFTER_COMMENT_MARK.search(before):
        return "comment"
    if parsed is None and before.count('"') % 2:
        return "string"
    # A grammar sees no calls within a macro's arguments.
    return "call" if _ARGUMENTS.match(line, mention.stop) else "reference"


def _by_tree(mentions: Sequence[Mention], lines: Sequence[str], language: str) -> list[str | None]:
    root = syntax_tree(language, "\n".join(lines))
    kinds = []
    for row, *columns in mentions:
        start, stop = ((row, len(lines[row][:at].encode(errors="replace"))) for at in columns)
        node = root.descendant_for_point_range(start, stop)
        kinds.append(_by_node(node) if node else None)
    return kinds


def _by_node(node: Node) -> str | None:
    """None where the grammar has no token, as in a component's markup."""
    if _COMMENT_NODE.search(node.type):
        return "comment"
    above = [node]
    while len(above) <= _MOST_ANCESTORS and (parent := above[-1].parent):
        above.append(parent)
    if any(_IMPORT_NODE.search(each.type) for each in above[1:]):
        return "import"
    if node.is_named and _STRING_NODE.search(node.type):
        is_docstring = [each.type for each in above[1:3]] == ["string", "expression_statement"]
        return "comment" if is_docstring else "string"
    if node.child_count or node.type == "preproc_arg":
        return None
    calls = (each for each in above[1:] if _CALL_NODE.search(each.type))
    return "call" if any(_callee_end(each) == node.end_byte for each in calls) else "reference"


def _callee_end(call: Node) -> int | None:
    fields = filter(None, map(call.child_by_field_name, _CALLEE_FIELDS))
    callee = next(fields, None) or (call.named_child(0) if call.named_child_count else None)
    return callee.end_byte if callee else None
