"""Outlines, candidates and uses as lines, for a terminal and for an agent alike.

A file's own text follows an indent and a number, so that it cannot pass for a heading.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from p3fusion_cli.output import counted, one_line

if TYPE_CHECKING:
    from p3fusion.index import Item, Shown, Use, Uses

# From the index's path to the one that the reader can open.
Naming = Callable[[str], str]

NO_DEFINITIONS = "No definitions are known in this file."
_MAX_LINE_SIZE = 140


def is_of_folder(items: Sequence[Item]) -> bool:
    return bool(items) and items[0].kind in ("file", "folder")


def of_file(items: Sequence[Item]) -> Iterator[str]:
    for each in items:
        lines = f"{each.start_line}-{each.end_line}".removesuffix(f"-{each.start_line}")
        yield one_line(f"{'  ' * each.depth}{_cell(each)}{lines} {each.signature}")


def of_folder(items: Sequence[Item], named: Naming) -> Iterator[str]:
    for path, (head, *held) in groupby(items, lambda each: each.path):
        if head.kind == "folder":
            yield one_line(f"{named(path).rstrip('/')}/ ({counted(head.more or 0, 'file')})")
        else:
            names = [each.name for each in held] + [f"+{head.more}"] * bool(head.more)
            yield one_line(f"{named(path)}: {', '.join(names)}" if names else named(path))


def of_candidates(candidates: Sequence[Shown], named: Naming) -> Iterator[str]:
    for each in candidates:
        place = f"{named(each.path)}:{each.line} {_cell(each)}"
        yield one_line(f"{place}{each.symbol} | {each.signature}")


def of_uses(uses: Sequence[Use], named: Naming) -> Iterator[str]:
    """Under their file, and under the definition that holds them."""
    for path, in_file in groupby(uses, lambda use: use.path):
        yield one_line(named(path))
        for heading, held in groupby(in_file, lambda use: f"{_cell(use)}{use.symbol}"):
            if heading:
                yield f"  {one_line(heading)}"
            indent = "    " if heading else "  "
            yield from (f"{indent}{use.line}: {around(use.text, use.column)}" for use in held)


def summary(uses: Uses) -> str:
    lines = counted(len(uses), "line")
    return one_line(f"{uses.name} is on {lines}, matched by name and not by type: {tally(uses)}.")


def tally(uses: Sequence[Use]) -> str:
    """In the order in which they are listed."""
    counts = Counter(
        (use.kind if use.in_source and use.kind != "text" else "", use.in_source) for use in uses
    )
    own = [counted(number, kind) for (kind, _), number in counts.items() if kind]
    rest = sum(number for (kind, _), number in counts.items() if not kind)
    parts = [f"{', '.join(own)} in source"] * bool(own)
    return "; ".join(parts + [f"{rest:,} in tests, examples, documents or data"] * bool(rest))


def around(line: str, column: int = 1) -> str:
    """A line without its indent, or the part of a long one that has this column."""
    if len(line.strip()) <= _MAX_LINE_SIZE:
        return one_line(line.strip())
    start = max(0, column - _MAX_LINE_SIZE // 2)
    stop = start + _MAX_LINE_SIZE
    before, after = ("..." * bool(rest.strip()) for rest in (line[:start], line[stop:]))
    return one_line(f"{before}{line[start:stop].strip()}{after}")


def _cell(entry: Item | Shown | Use) -> str:
    return f"(cell {entry.cell}) " if entry.cell else ""
