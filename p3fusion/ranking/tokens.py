"""What a keyword index holds for a file: each passage's tokens, and a row that describes it."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from p3fusion.ranking.roles import is_test
from p3fusion.ranking.terms import parts, terms, words
from p3fusion.source import Chunk, Definition
from p3fusion.source.passages import Passage, cut_passages

MARKS = "@=~^#"
LOOSE_MARK = "~"

Rows = NDArray[np.void]
# `nth` counts the passages that start in one chunk. `definition` and `owner`, the type that holds
# the passage, are positions among the file's definitions, or -1. `language` is one among the
# file's languages. Lengths are in terms.
_FIELDS = """start_line end_line first_chunk chunks nth definition owner kind in_tests length
name_length language"""
ROW = np.dtype([(name, "<i4") for name in _FIELDS.split()])


class Kind(IntEnum):
    """`LOOSE` lines lie outside any definition of their own, or between a type's methods."""

    LOOSE = 0
    FUNCTION = 1
    TYPE = 2
    VALUE = 3
    SECTION = 4


@dataclass(frozen=True)
class IndexedFile:
    """A row and a string of tokens for each passage. The text's terms come first, in order."""

    rows: Rows
    tokens: list[str]
    languages: list[str]


def index_file(chunks: Sequence[Chunk], definitions: Sequence[Definition]) -> IndexedFile:
    by_line = sorted((each for each in definitions if each.kind != "scope"), key=_place)
    starting: Counter[int] = Counter()
    languages = list(dict.fromkeys(chunk.language for chunk in chunks))
    rows, tokens = [], []
    for passage in cut_passages(chunks, definitions):
        first = bisect_left(by_line, (passage.cell or 0, passage.start_line), key=_place)
        stop = bisect_right(by_line, (passage.cell or 0, passage.end_line), key=_place)
        own = None if passage.definition is None else definitions[passage.definition]
        owner = _owner(passage.definition, definitions)
        text = terms(passage.text)
        names = _names(own, None if owner is None else definitions[owner], by_line[first:stop])
        tokens.append(" ".join(text + names))
        rows.append(
            (
                passage.start_line,
                passage.end_line,
                passage.chunks.start,
                len(passage.chunks),
                starting[passage.chunks.start],
                -1 if passage.definition is None else passage.definition,
                -1 if owner is None else owner,
                _kind(passage, own),
                bool(own and is_test(own)),
                len(text),
                len(set(terms(own.name))) if own else 0,
                languages.index(chunks[passage.chunks.start].language),
            )
        )
        starting[passage.chunks.start] += 1
    return IndexedFile(np.array(rows, ROW), tokens, languages)


def naming(term: str) -> str:
    """Marks a passage with `term` in its own name, or in one that it defines."""
    return f"@{term}"


def owning(term: str) -> str:
    """Marks a passage with `term` in the names that qualify its own."""
    return f"^{term}"


def defining(name: str) -> str:
    """Marks a passage that defines exactly `name`. Hexadecimal, since an index ignores case."""
    return "=" + " ".join(words(name)).encode().hex()


def defining_loosely(name: str) -> str:
    """Marks a passage that defines `name` in any style: `loadFile`, `load_file`, `LOAD_FILE`."""
    return LOOSE_MARK + "".join(parts(name))


def member_of(name: str) -> str:
    """Marks a passage inside the type `name`, in any style."""
    return "#" + "".join(parts(name))


def _names(own: Definition | None, owner: Definition | None, held: list[Definition]) -> list[str]:
    named = dict.fromkeys(each.name for each in ([own] if own else held))
    marks = [naming(term) for term in terms(" ".join(named))]
    qualified = [own] if own else held
    qualifiers = dict.fromkeys(each.symbol.removesuffix(each.name) for each in qualified)
    marks += [owning(term) for term in dict.fromkeys(terms(" ".join(qualifiers)))]
    if owner:
        marks.append(member_of(owner.name))
    for each in held:
        if each.kind == "key":
            # A key that is one plain word, such as `name`, is not what that word asks for.
            keys = each.symbol.split(".")
            paths = (".".join(keys[at:]) for at in range(len(keys)))
            marks += [defining(path) for path in paths if len(parts(path)) > 1]
        elif each.kind not in ("section", "test"):
            marks += [*map(defining, {each.name: 0, each.symbol: 0}), defining_loosely(each.name)]
    return marks


def _owner(position: int | None, definitions: Sequence[Definition]) -> int | None:
    while position is not None and definitions[position].kind not in ("type", "scope"):
        position = definitions[position].parent
    return position


def _kind(passage: Passage, own: Definition | None) -> Kind:
    if own is None or (own.kind == "type" and passage.start_line > own.name_line):
        return Kind.LOOSE
    return Kind.FUNCTION if own.kind == "test" else Kind[own.kind.upper()]


def _place(definition: Definition) -> tuple[int, int]:
    return definition.cell or 0, definition.name_line
