"""The keys of YAML, TOML and JSON, each named by its path. A list adds nothing to a path."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from p3fusion.source.definitions import Definition, nested
from p3fusion.source.lines import Lines
from p3fusion.source.listing import title_of
from p3fusion.source.parsing import rows_of, syntax_tree, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# Settings are far smaller than these. Past them a file is data, and its outer keys describe it.
MAX_KEY_DEPTH = 8
MAX_KEYS = 1000
_MAX_TEXT_SIZE = 500_000
_COMMENT_MARKS = ("#", "//")
_ENTRIES = frozenset({"pair", "block_mapping_pair", "flow_pair", "table", "table_array_element"})


def list_keys(language: str, lines: Lines) -> list[Definition]:
    if len(lines.text) > _MAX_TEXT_SIZE:
        return []
    found: list[tuple[tuple[int, int], Definition]] = []
    # Entries wait at the far end, so that a level is complete before the next one starts.
    pending: deque[tuple[Node, tuple[str, ...]]] = deque([(syntax_tree(language, lines.text), ())])
    while pending and len(found) < MAX_KEYS:
        node, path = pending.popleft()
        children = node.named_children
        if node.type not in _ENTRIES:
            pending.extendleft((child, path) for child in reversed(children) if child.child_count)
        elif children and all(names := _names(children[0])):
            path = (*path, *names)
            found.append(((node.start_byte, node.end_byte), _key(node, path, lines)))
            if len(path) < MAX_KEY_DEPTH:
                pending.extend((child, path) for child in children[1:] if child.child_count)
    return nested(found)


def _names(key: Node) -> list[str]:
    names = []
    while key.type == "dotted_key":
        key, last = key.named_children[0], key.named_children[-1]
        names.append(last)
    return [title_of(text_of(name)) for name in (key, *reversed(names))]


def _key(node: Node, path: tuple[str, ...], lines: Lines) -> Definition:
    row, last = rows_of(node, lines)
    while last > row and (
        lines.is_blank(last) or lines.rows[last].lstrip().startswith(_COMMENT_MARKS)
    ):
        last -= 1
    starts_line = not lines.rows[row][: node.start_point[1]].strip(" \t-")
    top = lines.top_of_comments(row, _COMMENT_MARKS) if starts_line else row
    return Definition.at(".".join(path), path[-1], "key", top, row, last)
