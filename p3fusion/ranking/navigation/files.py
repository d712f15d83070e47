"""What navigation reads, wherever it is kept."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from p3fusion.errors import P3Error
from p3fusion.ranking.excerpts import Text, signature_of
from p3fusion.ranking.roles import SOURCE, is_test, role_of
from p3fusion.source import Chunk, Definition, ParsedFile

_MAX_SIGNATURE_SIZE = 200


class Files(Protocol):
    """The indexed files, as they are now."""

    def path_of(self, path: str) -> str:
        """As the index spells it. One that leads outside the tree is refused."""

    def paths(self, within: str = ".") -> list[str]:
        """That file, or all below that folder."""

    def read(self, path: str) -> ParsedFile: ...

    def holding(self, word: str) -> Iterable[str]:
        """At least every file whose text has these characters."""

    def defining(self, names: Collection[str]) -> Iterable[tuple[str, Definition]]:
        """Each definition of one of these bare names, with its path."""

    def names(self) -> Collection[str]:
        """At least every bare name that is defined."""

    def why_absent(self, path: str) -> str:
        """A sentence on a path that has no files."""


@dataclass(frozen=True)
class Document:
    """A file or a notebook's cell, with its definitions in order."""

    text: Text
    definitions: list[Definition]

    @classmethod
    def all_in(cls, files: Files, path: str) -> dict[int | None, Self]:
        """By cell, which is None in a plain file."""
        parsed = files.read(path)
        cells = dict.fromkeys(chunk.cell for chunk in parsed.chunks)
        return {cell: cls.of(path, parsed, cell) for cell in cells}

    @classmethod
    def of(cls, path: str, parsed: ParsedFile, cell: int | None) -> Self:
        text = Text.of(path, (chunk for chunk in parsed.chunks if chunk.cell == cell))
        return cls(text, [each for each in parsed.definitions if each.cell == cell])

    def holders(self) -> dict[int, Definition]:
        """The innermost definition at each line. A constant on one line holds nothing."""
        return {
            line: each
            for each in self.definitions
            if each.kind != "value" or each.end_line > each.name_line
            for line in range(each.start_line, each.end_line + 1)
        }

    def signature(self, definition: Definition) -> str:
        """On one line, without what opens the body."""
        if definition.name_line not in self.text.numbers:
            return definition.name
        heading = signature_of(self.text, definition)
        if definition.kind == "function" and heading.count("(") > heading.count(")"):
            # It has more parameters than a signature has room for.
            heading = self.text.between(definition.name_line, definition.end_line)
        line = " ".join(heading[: 10 * _MAX_SIGNATURE_SIZE].split()).rstrip("{: ")
        line = line.replace("( ", "(").replace(", )", ")").replace(" )", ")")
        return line if len(line) <= _MAX_SIGNATURE_SIZE else f"{line[:_MAX_SIGNATURE_SIZE]}..."


def chunks_from(path: str, chunks: Sequence[Chunk], cell: int | None, line: int) -> list[Chunk]:
    """Those of a file's chunks that reach to a line of a cell. A place that it lacks is refused."""
    if not chunks:
        raise P3Error(f"{path} has no indexed code.")
    if not (here := [chunk for chunk in chunks if chunk.cell == cell]):
        if cell is None:
            raise P3Error(f"{path} is a notebook. Name the cell too; lines count within it.")
        raise P3Error(f"{path} has no cell {cell} with text in it.")
    last = max(chunk.end_line for chunk in here)
    if not 1 <= line <= last:
        raise P3Error(f"there is no code at line {line} of {path}: it has lines 1 to {last}.")
    return [chunk for chunk in here if chunk.end_line >= line]


def is_source(path: str, definition: Definition | None = None) -> bool:
    """Whether this is the project's own code, and not a test, an example, a document or data."""
    return role_of(path) == SOURCE and not (definition and is_test(definition))
