"""Questions about texts that another program cut from a tree, and where in it each text stands."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from p3fusion.diagnostics.questions import Files, Place, Question, commit_questions, read_questions
from p3fusion.source import Definition, Rules, decode, parse_source
from p3fusion.source.lines import unify_newlines

_log = logging.getLogger("p3fusion")


@dataclass(frozen=True)
class Excerpt:
    """A text, the file that it is said to come from, and its lines there if they were recorded."""

    path: str
    text: str
    lines: tuple[int, int] | None = None


def ask_about(
    excerpts: Mapping[str, Excerpt], root: Path, file: Path | None
) -> tuple[list[Question], dict[str, Place]]:
    """The questions in `file`, or else those of `root`'s commits, and each excerpt's place.

    An excerpt without lines is looked for in its file, if a question needs them.
    """

    @cache
    def text_of(path: str) -> str:
        whole = root / path
        readable = whole.is_file() and whole.stat().st_size <= Rules().max_file_size
        return unify_newlines(decode(whole.read_bytes())) if readable else ""

    @cache
    def definitions(path: str) -> Sequence[Definition]:
        return parse_source(path, text_of(path)).definitions

    places = {key: Place(_within(root, each.path), each.lines) for key, each in excerpts.items()}
    files = Files({place.path for place in places.values()}, definitions)
    questions = commit_questions(root, files) if file is None else read_questions(file, files)
    exact = {answer[0].path for each in questions for answer in each.answers if answer[0].lines}
    for key, place in places.items():
        if place.path in exact and place.lines is None:
            places[key] = replace(place, lines=_lines_of(excerpts[key].text, text_of(place.path)))
    # There, the right result could pass for a wrong one.
    if lost := {place.path for place in places.values() if place.path in exact and not place.lines}:
        _log.warning(
            "Questions about %d files, such as %s, are scored by file alone: those files no longer "
            "hold the stored text.",
            len(lost),
            min(lost),
        )
    return [_by_file_alone(each, lost) for each in questions], places


def _within(root: Path, written: str) -> str:
    path = Path(written.replace("\\", "/"))
    if path.is_absolute() and path.resolve().is_relative_to(root):
        path = path.resolve().relative_to(root)
    return path.as_posix()


def _lines_of(excerpt: str, whole: str) -> tuple[int, int] | None:
    excerpt = unify_newlines(excerpt).strip()
    if (start := whole.find(excerpt)) < 0:
        return None
    first = whole.count("\n", 0, start) + 1
    return first, first + excerpt.count("\n")


def _by_file_alone(question: Question, paths: set[str]) -> Question:
    answers = (
        (Place(each[0].path),) if each[0].path in paths else each for each in question.answers
    )
    return replace(question, answers=tuple(answers))
