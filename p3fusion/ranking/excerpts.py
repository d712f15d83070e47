"""Which lines of a passage a hit shows, and which of them matches best."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from p3fusion.ranking.hits import Hit
from p3fusion.ranking.terms import terms
from p3fusion.source import Chunk, Definition, ParsedFile, text_of_chunks
from p3fusion.source.packing import MAX_CHUNK_SIZE, split_line
from p3fusion.source.passages import MAX_WHOLE_LINES

# The lines shown of what is too long to show whole.
_PART_LINES = 100
# 120 lines of ordinary width. More is data.
_MAX_HIT_SIZE = 12_000
_MAX_SIGNATURE_LINES = 12
# A word in a definition's name says more than the same word in its body.
_NAME_LINE_BONUS = 1.5


@dataclass(frozen=True)
class Text:
    """Consecutive lines of a file, from line `first` on."""

    path: str
    language: str
    cell: int | None
    first: int
    lines: Sequence[str]

    @classmethod
    def of(cls, path: str, chunks: Iterable[Chunk]) -> Self:
        """The lines of consecutive chunks, as far as they are in the first one's cell."""
        head, *rest = chunks
        own = [head, *(chunk for chunk in rest if chunk.cell == head.cell)]
        lines = text_of_chunks(own)[head.start_line - 1 :].split("\n")
        return cls(path, head.language, head.cell, head.start_line, lines)

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + len(self.lines))

    def line(self, number: int) -> str:
        return self.lines[number - self.first]

    def between(self, first: int, last: int) -> str:
        return "\n".join(self.lines[first - self.first : last - self.first + 1])


def worth(text: str, weights: Mapping[str, float]) -> float:
    """How much of a question, whose terms have these weights, the text holds."""
    return sum(filter(None, map(weights.get, dict.fromkeys(terms(text)))))


def best_line(text: Text, among: range, names: set[int], weights: Mapping[str, float]) -> int:
    """The line that holds most of the question; failing that, the first that `names` has."""

    def merit(number: int) -> tuple[float, bool, bool]:
        line, is_name = text.line(number), number in names
        bonus = _NAME_LINE_BONUS if is_name else 1
        return bonus * worth(line, weights), is_name, any(map(str.isalpha, line))

    return max(among, key=merit)


def excerpt(
    text: Text,
    shown: range,
    line: int,
    definition: Definition | None,
    weights: Mapping[str, float],
) -> Hit:
    """The lines `shown`, or those around `line` if they are too many. The score is left at 0."""
    first, last = max(shown[0], text.numbers[0]), min(shown[-1], text.numbers[-1])
    if len(shown) > MAX_WHOLE_LINES or len(text.between(first, last)) > _MAX_HIT_SIZE:
        first = max(first, min(line - _PART_LINES // 2, last - _PART_LINES + 1))
        last = min(last, first + _PART_LINES - 1)
    while first < last and len(text.between(first, last)) > _MAX_HIT_SIZE:
        first, last = (first + 1, last) if line - first > last - line else (first, last - 1)
    while first < line and not text.line(first).strip():
        first += 1
    while last > line and not text.line(last).strip():
        last -= 1
    code = whole = text.between(first, last)
    if first == last and len(code) > MAX_CHUNK_SIZE:
        code = max(split_line(code), key=lambda piece: worth(piece, weights))
    partial, signature = code != whole, None
    if definition and definition.kind != "scope":
        partial |= first > definition.start_line or last < definition.end_line
        if definition.name_line < first and definition.name_line in text.numbers:
            signature = signature_of(text, definition)
    symbol = definition.symbol if definition else ""
    place = text.path, first, last, text.language, symbol
    return Hit(*place, 0.0, code, text.cell, line=line, partial=partial, signature=signature)


def relocated(hit: Hit, now: ParsedFile) -> Hit:
    """The hit in its file as that is now: the same text or definition, or else marked stale."""
    chunks = [chunk for chunk in now.chunks if chunk.cell == hit.cell]
    text = Text.of(hit.path, chunks) if chunks else Text(hit.path, "", None, 1, [])
    old = hit.text.split("\n")
    same = [
        number
        for number in text.numbers
        if text.line(number) == old[0] and text.between(number, number + len(old) - 1) == hit.text
    ]
    namesakes = [
        each for each in now.definitions if (each.symbol, each.cell) == (hit.symbol, hit.cell)
    ]
    # A function may have gained lines at its end, and is then shown anew.
    grown = not hit.partial and any(
        each.start_line in same and len(lines_of(each)) > len(old) for each in namesakes
    )
    if same and not grown:
        shift = min((number - hit.start_line for number in same), key=abs)
        first, last, line = hit.start_line + shift, hit.end_line + shift, hit.line + shift
        return replace(hit, start_line=first, end_line=last, line=line)
    if not namesakes:
        return replace(hit, stale=True)
    found = min(namesakes, key=lambda each: abs(each.start_line - hit.start_line))
    weights = dict.fromkeys(terms(old[hit.line - hit.start_line]), 1.0)
    among = range(found.start_line, min(found.end_line + 1, text.numbers.stop))
    new = excerpt(text, among, best_line(text, among, {found.name_line}, weights), found, weights)
    return replace(new, score=hit.score, explanation=hit.explanation)


def lines_of(definition: Definition) -> range:
    return range(definition.start_line, definition.end_line + 1)


def signature_of(text: Text, definition: Definition) -> str:
    """The line with a definition's name, and those up to the end of its parameters."""
    first = definition.name_line
    for last in range(first, min(first + _MAX_SIGNATURE_LINES, text.numbers.stop)):
        heading = text.between(first, last)
        if heading.count("(") <= heading.count(")"):
            return heading[:MAX_CHUNK_SIZE]
    return text.line(first)[:MAX_CHUNK_SIZE]
