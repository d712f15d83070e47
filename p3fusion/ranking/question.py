"""A query's text, read for ranking: a name, a question, or a pasted report."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

from p3fusion.errors import P3Error
from p3fusion.ranking.frames import Frame, read_frames
from p3fusion.ranking.terms import parts, stem, terms, words

QuestionKind = Literal["name", "description", "task", "report"]

# Room for a report with its logs.
MAX_QUERY_LENGTH = 200_000
# People type no more than this; what is longer was pasted.
_MAX_QUESTION_WORDS = 40
_MAX_QUESTION_LENGTH = 600
# So few words describe code, whatever they are.
_MAX_PHRASE_WORDS = 4
# A trace with no more words than this around it, such as its error, is all that is asked about.
_MAX_WORDS_BESIDE_TRACE = 40
# People name the subject first and qualify it after, so the nth term counts n ** -0.3.
_FADING = 0.3
# Bounds the look-ups for a pasted log.
_MAX_NAMES = 300
# About one window of the models, so that a long report costs no more forward passes.
_VIEW_LENGTH = 2000

_FILLER = """a an and are as at be by can do does for from how i in into is it its of on or that the
their this to what when where which who why with"""
_FILLER_WORDS = frozenset(_FILLER.split())
# These say what should happen to the code, and little about where it is.
_ABOUT_A_CHANGE = """actually add allow also always avoid behavior behaviour better bug but case
change chore cleanup correct correctly doesn don ensure even expected feat fix have i if improve
incorrect instead issue just longer make minor more need no not now only perf prevent problem
proper properly refactor regression remove should simplify so some support t than then there
unnecessary update use was we will without work would wrong"""
_WEAK_TERMS = frozenset(terms(_ABOUT_A_CHANGE))
_WEAK = 0.4
# The hints of an issue's form, which its author left in.
_HINT = re.compile(r"<!--.{0,3000}?-->", re.DOTALL)
_CODE_LINE = re.compile(
    r"\s{2,}|\t|>>>|\.\.\. |In \[|\$ |.*[;{}]\s*$|[\w.]+ = |(?:from \S+ )?import "
)
_AS_CODE = re.compile(r"`([^`\n]{1,200})`|((?:\.|::)\w+|\b\w+\()")
_QUOTED = re.compile(r'"([^"\n]{3,300})"|“([^”\n]{3,300})”|(?<!\w)\'([^\'\n]{3,300})\'(?!\w)')
_QUALIFIED = re.compile(r"\b(?=(\w+)(?:\.|::|#|->)(\w+))")


@dataclass(frozen=True)
class Question:
    """A "description" says what code does; a "task" names identifiers, or speaks of a change.

    `title` is a report's first line, and all of any other question.

    `fields` weighs the terms of the "title" and, in a report, those of its "prose" and "code".
    `identifiers` are the words that are written like names. `is_trace` says that the frames are
    all there is to go by.
    """

    text: str
    kind: QuestionKind
    title: str
    fields: dict[str, dict[str, float]]
    identifiers: tuple[str, ...]
    frames: tuple[Frame, ...]
    is_trace: bool

    @classmethod
    def read(cls, text: str) -> Self:
        if not text.strip():
            raise P3Error("the query is empty. Describe the code to find, or name a symbol.")
        if len(text) > MAX_QUERY_LENGTH:
            raise P3Error(
                f"the query has {len(text):,} characters; the limit is {MAX_QUERY_LENGTH:,}."
            )
        # Undecodable bytes on a command line arrive as surrogates, which no tokenizer accepts.
        text = text.encode(errors="replace").decode()
        text = _HINT.sub("", text).strip() or text.strip()
        lines = text.splitlines()
        frames = read_frames(lines)
        prose, code = _prose_and_code(lines, frames)
        is_trace = bool(frames) and len(prose.split()) <= _MAX_WORDS_BESIDE_TRACE
        names = identifiers_in(text)
        kind, title, fields = _kind_of(text, len(lines), names), text, {}
        if kind == "report":
            title = " ".join(lines[0][:_MAX_QUESTION_LENGTH].split()[:_MAX_QUESTION_WORDS])
            fields = {"prose": _by_repeats(prose), "code": _by_repeats(code)}
        ordered = dict.fromkeys(terms(telling(title)))
        fields["title"] = {term: place**-_FADING for place, term in enumerate(ordered, 1)}
        for weights in fields.values():
            weights.update({term: _WEAK * weights[term] for term in _WEAK_TERMS & weights.keys()})
        names = words(text) if kind == "name" else names
        return cls(text, kind, title, fields, tuple(names[:_MAX_NAMES]), tuple(frames), is_trace)

    @property
    def views(self) -> dict[str, str]:
        """The texts that the models read, by the name of their signal."""
        if self.kind != "report":
            return {"meaning": self.text}
        return {"meaning": self.text[:_VIEW_LENGTH], "title meaning": self.title}

    @property
    def title_parts(self) -> list[str]:
        return list(dict.fromkeys(parts(telling(self.title))))

    @property
    def neighbours(self) -> list[tuple[str, str]]:
        """The terms that follow each other, filler words aside."""
        return list(dict.fromkeys(pairwise(map(stem, parts(telling(self.text))))))

    @property
    def qualified(self) -> list[tuple[str, str]]:
        """The owner and the name in each `Owner.name`."""
        return list(dict.fromkeys(_QUALIFIED.findall(self.text)))[:_MAX_NAMES]

    @property
    def quotes(self) -> list[str]:
        return list(dict.fromkeys("".join(found) for found in _QUOTED.findall(self.text)))


def identifiers_in(text: str) -> list[str]:
    """The words that are compound, marked or used as code, or capitalised within a sentence."""
    marked = {word for found in _AS_CODE.findall(text) for word in words("".join(found))}
    capitalised = set(re.findall(r"(?<=[\w,] )[A-Z]\w+", text))
    written = dict.fromkeys(words(text))
    return [w for w in written if w in marked or w in capitalised or len(parts(w)) > 1]


def telling(text: str) -> str:
    """The text's words without the filler, unless that is all of them."""
    written = words(text)
    return " ".join([word for word in written if word.lower() not in _FILLER_WORDS] or written)


def _kind_of(text: str, lines: int, identifiers: list[str]) -> QuestionKind:
    size = len(text.split())
    if size > _MAX_QUESTION_WORDS or lines > 2 or len(text) > _MAX_QUESTION_LENGTH:
        return "report"
    if size > _MAX_PHRASE_WORDS and (identifiers or _WEAK_TERMS.intersection(terms(text))):
        return "task"
    return "name" if size == 1 else "description"


def _by_repeats(text: str) -> dict[str, float]:
    return {term: repeats**0.5 for term, repeats in Counter(terms(telling(text))).items()}


def _prose_and_code(lines: list[str], frames: list[Frame]) -> tuple[str, str]:
    # A frame's neighbours are its function, in Go and Rust, or its line of code, in Python.
    traced = {frame.row + step for frame in frames for step in (-1, 0, 1)}
    prose, code, fenced = list[str](), list[str](), False
    for row, line in enumerate(lines):
        fenced ^= line.count("```") % 2 == 1
        (code if fenced or row in traced or _CODE_LINE.match(line) else prose).append(line)
    return "\n".join(prose), "\n".join(code)
