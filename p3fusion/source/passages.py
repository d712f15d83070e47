"""Cutting a file into passages: what a search matches words in, and returns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from p3fusion.source.chunking import Chunk, text_of_chunks
from p3fusion.source.definitions import Definition

# A function is read at one sitting up to this length, together with all that is defined inside it.
MAX_WHOLE_LINES = 120
# A shorter constant means little without its neighbours.
_MIN_VALUE_LINES = 6
_CODE_KINDS = ("function", "test")
_CLOSING = re.compile(r"(?:\W|\bend\b)*+")


@dataclass(frozen=True, slots=True)
class Passage:
    """A definition, a run of one's lines between those inside it, or a chunk's loose lines.

    `chunks` and `definition` are positions in the file's lists. Loose lines have no definition.
    """

    start_line: int
    end_line: int
    cell: int | None
    chunks: range
    definition: int | None
    text: str


def cut_passages(chunks: Sequence[Chunk], definitions: Sequence[Definition]) -> Iterator[Passage]:
    """A file's passages in order. Each line with a word is in exactly one, but a bare `end`."""
    units = list(_units(definitions))
    for cell, group in groupby(range(len(chunks)), lambda at: chunks[at].cell):
        positions = list(group)
        lines = ["", *text_of_chunks(chunks[at] for at in positions).split("\n")]
        owners: list[int | None] = [None] * len(lines)
        for at in units:
            if (unit := definitions[at]).cell == cell:
                span = range(unit.start_line, min(unit.end_line + 1, len(lines)))
                owners[span.start : span.stop] = [None if unit.kind == "scope" else at] * len(span)
        # The pieces of an oversized line are several chunks.
        holders: dict[int, list[int]] = {}
        for at in positions:
            for line in range(chunks[at].start_line, chunks[at].end_line + 1):
                if lines[line].strip():
                    holders.setdefault(line, []).append(at)
        keys = {n: (owners[n], owners[n] is None and held[0]) for n, held in holders.items()}
        for (owner, _), run in groupby(keys, keys.__getitem__):
            numbers = list(run)
            first, last = numbers[0], numbers[-1]
            text = "\n".join(lines[first : last + 1])
            is_whole_chunk = chunks[holders[first][0]].text == text
            if is_whole_chunk or not _CLOSING.fullmatch(text):
                within = range(holders[first][0], holders[last][-1] + 1)
                yield Passage(first, last, cell, within, owner, text)


def is_read_whole(definition: Definition) -> bool:
    return definition.end_line - definition.start_line < MAX_WHOLE_LINES


def _units(definitions: Sequence[Definition]) -> Iterator[int]:
    """The definitions that are passages of their own, outermost first."""
    sealed: set[int] = set()
    for at, each in enumerate(definitions):
        parent = None if each.parent is None else definitions[each.parent]
        short = each.kind == "value" and each.end_line - each.name_line + 1 < _MIN_VALUE_LINES
        if each.parent in sealed or (parent and each.name_line == parent.name_line):
            sealed.add(at)
        elif each.kind != "key" and not short:
            if each.kind in _CODE_KINDS and is_read_whole(each):
                sealed.add(at)
            yield at
