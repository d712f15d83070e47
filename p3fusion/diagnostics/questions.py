"""Questions whose answers are places in a tree: from the user's file, or from its history."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from p3fusion.diagnostics.records import MalformedFile, read_records
from p3fusion.errors import P3Error
from p3fusion.source import Definition
from p3fusion.training.commit_pairs import mine_commits
from p3fusion.training.doc_pairs import is_reserved

# Below this, one lucky question moves a score by more than the methods differ.
MIN_MINED = 20
# Each is searched for several times, and more narrow the intervals little.
_MAX_COMMITS = 300
_ABSOLUTE = re.compile(r"(?:[A-Za-z]:)?/")
_LINES = re.compile(r"(\d{1,9})(?:\s*[-\n]\s*(\d{1,9}))?")


@dataclass(frozen=True)
class Place:
    """A file, and the first and last line within it if they are known."""

    path: str
    lines: tuple[int, int] | None = None
    cell: int | None = None

    def overlaps(self, other: "Place") -> bool:
        if not (self.lines and other.lines) or (self.path, self.cell) != (other.path, other.cell):
            return False
        return self.lines[0] <= other.lines[1] and other.lines[0] <= self.lines[1]


Answer = tuple[Place, ...]
"""Places in one file of which any will do, such as a function's overloads."""


@dataclass(frozen=True)
class Question:
    text: str
    answers: tuple[Answer, ...]


@dataclass(frozen=True)
class Files:
    """The files that can be found, and what each defines."""

    paths: Collection[str]
    definitions: Callable[[str], Sequence[Definition]]

    def function_at(self, path: str, first: int, last: int) -> Place:
        """The innermost function that holds these lines, or else the lines alone."""
        holding = [
            (each.start_line, each.end_line)
            for each in self.definitions(path)
            if each.kind in ("function", "test")
            and each.start_line <= first <= last <= each.end_line
        ]
        return Place(path, holding[-1] if holding else (first, last))

    def defining(self, path: str, symbol: str) -> Answer:
        """`symbol` is qualified as far as it needs to be."""
        alike = [d for d in self.definitions(path) if f".{d.symbol}".endswith(f".{symbol}")]
        named = [each for each in alike if each.symbol == symbol] or alike
        return tuple(Place(path, (each.start_line, each.end_line), each.cell) for each in named)


class _BadAnswer(Exception):
    pass


def read_questions(file: Path, files: Files) -> list[Question]:
    """Rows of a `question` with a `path`, a `symbol`, both, or a path and `lines`."""
    answers: defaultdict[str, list[Answer]] = defaultdict(list)
    for record in read_records(file, ("question",), optional=("path", "symbol", "lines")):
        question, path, symbol, lines = record.values.values()
        try:
            paths = [_known_path(each, files) for each in path.splitlines()]
            answers[question] += _answers(files, paths, symbol, lines)
        except _BadAnswer as problem:
            raise MalformedFile(file, record.line, str(problem)) from None
    return [Question(text, tuple(dict.fromkeys(each))) for text, each in answers.items()]


def commit_questions(root: Path, files: Files, *, reserved_only: bool = False) -> list[Question]:
    """Each commit's subject must find the function that holds the lines which it wrote.

    `reserved_only` is for a pair that may have been trained on the others.
    """
    pairs = mine_commits(root, files.paths, None if reserved_only else _MAX_COMMITS)
    pairs = [each for each in pairs if is_reserved(each.query) or not reserved_only][:_MAX_COMMITS]
    if len(pairs) < MIN_MINED:
        raise P3Error(
            f"scoring needs at least {MIN_MINED} commits that changed one place in one source "
            f"file, and the history of {root} has {len(pairs)}. Give a file of questions."
        )
    return [
        Question(pair.query, ((files.function_at(pair.path, pair.start_line, pair.end_line),),))
        for pair in pairs
    ]


def _known_path(written: str, files: Files) -> str:
    path = posixpath.normpath(written.strip().replace("\\", "/"))
    if path in files.paths:
        return path
    # Other programs record absolute paths, perhaps those of another machine.
    longer = [each for each in files.paths if _ABSOLUTE.match(each) and each.endswith(f"/{path}")]
    if len(longer) == 1:
        return longer[0]
    example = min(longer or files.paths, default="")
    raise _BadAnswer(f'"{written}" is not in the index, whose paths read like "{example}"')


def _answers(files: Files, paths: list[str], symbols: str, lines: str) -> list[Answer]:
    if lines:
        if len(paths) != 1:
            raise _BadAnswer('"lines" needs exactly one "path" beside it')
        match = _LINES.fullmatch(lines)
        if not match or not 0 < int(match[1]) <= int(match[2] or match[1]):
            raise _BadAnswer(f'"lines" must read like 12 or 12-30, not "{lines}"')
        return [(files.function_at(paths[0], int(match[1]), int(match[2] or match[1])),)]
    if symbols:
        return [_symbol(files, paths, each.strip()) for each in symbols.splitlines()]
    if not paths:
        raise _BadAnswer('each question needs a "path" or a "symbol"')
    return [(Place(path),) for path in paths]


def _symbol(files: Files, paths: list[str], symbol: str) -> Answer:
    found = [
        answer for path in paths or sorted(files.paths) if (answer := files.defining(path, symbol))
    ]
    if not found:
        raise _BadAnswer(f'"{symbol}" is not defined in {" or ".join(paths) or "any file"}')
    if len(found) > 1:
        examples = " and ".join(answer[0].path for answer in found[:2])
        raise _BadAnswer(f'"{symbol}" is defined in {examples}. Give one "path" beside it')
    return found[0]
