"""Mining (description, code) pairs from doc comments, to calibrate and evaluate without labels."""

import re
import textwrap
import zlib
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from p3fusion.source.grammars import GRAMMARS
from p3fusion.source.isolation import isolated
from p3fusion.source.lines import Lines, unify_newlines
from p3fusion.source.outline import Declaration, Outline
from p3fusion.source.parsing import rows_of

# Shorter descriptions ("Constructor.") and functions (getters, stubs) identify nothing.
_MIN_QUERY_WORDS = 3
_MIN_CODE_SIZE = 60
# No one types a longer query.
_MAX_QUERY_SIZE = 300

_MARKER = re.compile(
    r"""^(?:/\*+!?|\*+(?!/)|//+!?|\#+|--\[\[|--+(?:\ ?\|)?|\{-\ ?\|?"""
    r"""|(?:@doc\ (?:~[sS])?|[rRuU])?(?:\"{3}|'{3})|@doc\ "|["'])"""
)
_END_MARKER = re.compile(r"""(?:\*/|-\}|\]\]|\"{3}|'{3}|(?<=\.)["'])$""")
_MARKUP = re.compile(r"</?(?:summary|remarks|para|p|code|c|b|i|em|tt)>|[@\\]brief\b|:\w+:(?=`)|`")
_REFERENCE = re.compile(r'\{@\w+ #?([^{}]*)\}|<\w+ \w+="(?:\w:)?([^"<>]*)" ?/>')
_SECTION = re.compile(r"[@\\:]\w|<(?:param|typeparam|returns)|- \w+.*:|>>>|\w+:$|[-=*#]{3}")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<=[.!?]) (?=[A-Z])")
_NOT_A_DESCRIPTION = re.compile(
    r"(?:todo|fixme|xxx|hack|note|mark|copyright|spdx|deprecated|eslint|istanbul|noqa|nolint|shellcheck)\b"
    r"|.*(?:inheritdoc|[;{}]$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class DocPair:
    """The first sentence of a function's doc comment, and the function without that comment."""

    query: str
    code: str


def is_reserved(query: str) -> bool:
    """A fixed quarter of all questions shapes no calibration or adapter, so it can score them."""
    return zlib.crc32(query.encode(errors="replace")) % 4 == 0


def mine_pairs(language: str, text: str) -> list[DocPair]:
    """A pair for each documented function in a file or a chunk; none in an unparsed language."""
    if language not in GRAMMARS:
        return []
    return isolated(_mine_in_place, language, text) or []


def _mine_in_place(language: str, text: str) -> list[DocPair]:
    text = textwrap.dedent(unify_newlines(text))
    before, after = GRAMMARS[language].surround
    pairs = _mine(language, text)
    return pairs if pairs or not before else _mine(language, f"{before}{text}\n{after}")


def _mine(language: str, text: str) -> list[DocPair]:
    lines = Lines(text)
    outline = Outline(language, lines)
    pairs = []
    # Of the functions that start on one line, the comment is about the outermost.
    functions = {each.first: each for each in outline.definitions[::-1] if each.kind == "function"}
    for function in reversed(functions.values()):
        above = range(function.first, function.name_row)
        comment = [row for row in above if row in outline.comment_rows]
        doc = _docstring_rows(function, lines) if language == "python" else comment
        query = _first_sentence([lines.rows[row] for row in doc])
        if len(query.split()) < _MIN_QUERY_WORDS or _NOT_A_DESCRIPTION.match(query):
            continue
        rows = set(range(function.first, function.last + 1)).difference(comment, doc)
        code = textwrap.dedent("\n".join(lines.rows[row] for row in sorted(rows))).strip()
        if len(code) >= _MIN_CODE_SIZE:
            pairs.append(DocPair(query, code))
    return pairs


def _docstring_rows(function: Declaration, lines: Lines) -> list[int]:
    body = function.node.child_by_field_name("body")
    statement = body.child(0) if body and body.child_count else None
    if statement is None or [child.type for child in statement.children] != ["string"]:
        return []
    first, last = rows_of(statement, lines)
    return list(range(first, last + 1)) if first > function.name_row else []


def _first_sentence(comment: list[str]) -> str:
    bare = (_END_MARKER.sub("", _MARKER.sub("", line.strip())) for line in comment)
    prose = (_MARKUP.sub("", _REFERENCE.sub(r"\1\2", line)).strip() for line in bare)
    opening = dropwhile(lambda line: not any(map(str.isalpha, line)), prose)
    paragraph = " ".join(takewhile(lambda line: line and not _SECTION.match(line), opening))
    sentence = _SENTENCE_END.split(" ".join(paragraph.split()), maxsplit=1)[0]
    return sentence if len(sentence) <= _MAX_QUERY_SIZE else ""
