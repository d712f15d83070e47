"""Cutting a file into the chunks that are embedded and searched."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

from p3fusion.source.code import cut_code
from p3fusion.source.definitions import Definition
from p3fusion.source.grammars import DATA_GRAMMARS, GRAMMARS
from p3fusion.source.isolation import isolated
from p3fusion.source.keys import list_keys
from p3fusion.source.languages import language_of
from p3fusion.source.lines import Lines, Span, unify_newlines
from p3fusion.source.listing import list_definitions
from p3fusion.source.markdown import cut_markdown, sections
from p3fusion.source.notebooks import Cell, is_notebook, read_cells
from p3fusion.source.outline import Outline
from p3fusion.source.packing import MAX_CHUNK_SIZE, pack_lines, split_line
from p3fusion.source.patterns import PATTERNS, list_by_pattern
from p3fusion.source.sql import list_created

_logger = logging.getLogger(__name__)

# The rows of a chunk, its symbol, and the names that it defines.
Cut = tuple[Span, str, tuple[str, ...]]
# A file, or a cell with its number.
_Part = tuple[int | None, Cell]

_WORD = re.compile(r"[\w$]+")


@dataclass(frozen=True, slots=True)
class Chunk:
    """Whole lines of a file, or one piece of a line that is too long.

    Lines count from 1 and include both ends. In a notebook they count within `cell`, which counts
    from 1 too. `symbol` is qualified (`Class.method`) and may be empty. `defines` holds the bare
    name of each definition that starts here.
    """

    start_line: int
    end_line: int
    language: str
    symbol: str
    text: str
    defines: tuple[str, ...] = ()
    cell: int | None = None

    @property
    def embedded_text(self) -> str:
        """What the models read. It has no path, so a renamed or copied file keeps its vectors."""
        return f"{self.symbol}\n{self.text}" if self.symbol else self.text


@dataclass(frozen=True)
class ParsedFile:
    """A file's chunks, covering each non-blank line once, and its definitions, both in order."""

    chunks: list[Chunk]
    definitions: list[Definition]


def parse_source(path: str, text: str) -> ParsedFile:
    """Cut a file into chunks and find its definitions. `path` tells the language."""
    text = unify_newlines(text)
    cells = read_cells(text) if is_notebook(path) else None
    if cells is None:
        return _parse_safely(path, [(None, Cell(language_of(path, text), text))])
    return _parse_safely(path, list(enumerate(cells, 1)))


def chunk_source(path: str, text: str) -> list[Chunk]:
    """The chunks of `parse_source`."""
    return parse_source(path, text).chunks


def definitions_from_chunks(chunks: Iterable[Chunk]) -> list[Definition]:
    """The definitions of a file of which only the chunks, in order, are at hand."""
    parts: list[_Part] = []
    for cell, group in groupby(chunks, attrgetter("cell")):
        own = list(group)
        parts.append((cell, Cell(own[0].language, text_of_chunks(own))))
    return _parse_safely("a file", parts).definitions


def text_of_chunks(chunks: Iterable[Chunk]) -> str:
    """The text that a file's or a cell's chunks were cut from, with its blank lines empty."""
    pieces, line = [], 1
    for chunk in chunks:
        pieces += ["\n" * (chunk.start_line - line), chunk.text]
        line = chunk.end_line
    return "".join(pieces)


def _parse_safely(name: str, parts: list[_Part]) -> ParsedFile:
    if not any(part.language in GRAMMARS or part.language in DATA_GRAMMARS for _, part in parts):
        return _parse(parts)
    if (parsed := isolated(_parse, parts)) is not None:
        return parsed
    _logger.warning("The parser crashed on %r, which is cut by lines and has no symbols.", name)
    return _parse(parts, by_lines=True)


def _parse(parts: list[_Part], by_lines: bool = False) -> ParsedFile:
    parsed = ParsedFile([], [])
    for cell, part in parts:
        lines = Lines(part.text)
        cuts, definitions = _cut("text" if by_lines else part.language, lines)
        earlier = len(parsed.definitions)
        parsed.chunks.extend(_chunks(cuts, part.language, lines, cell))
        parsed.definitions.extend(
            each
            if cell is None
            else replace(
                each, cell=cell, parent=None if each.parent is None else earlier + each.parent
            )
            for each in definitions
        )
    return parsed


def _chunks(cuts: Iterable[Cut], language: str, lines: Lines, cell: int | None) -> Iterator[Chunk]:
    for (first, last), symbol, defines in cuts:
        text = lines.between(first, last)
        if len(text) <= MAX_CHUNK_SIZE:
            yield Chunk(first + 1, last + 1, language, symbol, text, defines, cell)
            continue
        unplaced = set(defines)
        for piece in filter(str.strip, split_line(text)):
            here = tuple(dict.fromkeys(word for word in _WORD.findall(piece) if word in unplaced))
            unplaced.difference_update(here)
            yield Chunk(first + 1, last + 1, language, symbol, piece, here, cell)


def _cut(language: str, lines: Lines) -> tuple[Iterable[Cut], list[Definition]]:
    definitions = list_by_pattern(language, lines) if language in PATTERNS else []
    if language in GRAMMARS:
        outline = Outline(language, lines)
        return cut_code(outline, lines), list_definitions(outline, lines, definitions)
    if language == "markdown":
        return cut_markdown(lines), sections(lines)
    if language == "sql":
        definitions = list_created(lines)
    if language in DATA_GRAMMARS:
        definitions = list_keys(language, lines)
    return ((span, "", ()) for span in pack_lines(lines, lines.whole)), definitions
