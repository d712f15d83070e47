"""Finds the string in the code that an error message was made from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

# It begins with a quote, so that the search skips to the next one at once.
_LITERAL = re.compile(
    r"""["'`](?:"""
    r'''(?<=")([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)"'''
    # An apostrophe in a comment follows a word, where a string follows at most its prefix.
    r"|(?<=')(?:(?<!\w')|(?<=\b[rRbBfFuU]')|(?<=\b[rRbBfFuU]{2}'))"
    r"([^'\\\n]*+(?:\\.[^'\\\n]*+)*+)'"
    r"|(?<=`)([^`\\\n]*+(?:\\.[^`\\\n]*+)*+)`)",
    re.DOTALL,
)
_DOCSTRING_START = re.compile(r'[ \t]*+[rR]?"""')
# As in printf, format strings, and the interpolations of Ruby, JavaScript, Swift, PHP and shells.
_PLACEHOLDER = re.compile(
    r"%(?:\(\w+\)|\[\d\])?[-+#0-9.*$]*(?:ll?|z|hh?)?[a-zA-Z]|[$#]?\{[^{}]*\}|\\\([^()]*\)"
    r"|\$\w+(?:->\w+)*|\\[ntr]|\\\n"
)
_PLAIN = re.compile(r"[^%{$\\]*")
_ESCAPE = re.compile(r"\\(.)")
# A value is a number, a name, a path or anything in quotes or brackets, and seldom a plain word.
_ENCLOSED = re.compile(r"'[^']*'|\"[^\"]*\"|`[^`]*`|<[^<>]*>|\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}")
_PLAIN_WORD = re.compile(r"(?<!\S)[A-Z]?[a-z]+(?=[,.?!]?(?:\s|$))")
# Less fixed text than this is in any question by chance.
_MIN_SIZE = 10
_MIN_WORDS = 2
# The pieces of one message lie no further apart in the code than this many characters.
_MAX_GAP = 120


@dataclass(frozen=True)
class Message:
    """How many characters of a text the code spells out, from its line `row` on.

    It is `whole` if the rest of the text could be the values of its placeholders.
    """

    size: int
    row: int
    whole: bool


class _Fragment(NamedTuple):
    """Fixed text of the string at `position`, which is open on the sides where a value joins it."""

    text: str
    position: int
    open_before: bool
    open_after: bool


def collapsed(text: str) -> str:
    return " ".join(text.split())


def find_message(asked: str, code: str) -> Message | None:
    """The longest run of the code's strings that the collapsed text `asked` holds in order."""
    found: list[Message] = []
    run: list[tuple[_Fragment, int]] = []
    for fragment in _fragments(code):
        if asked in fragment.text and 2 * len(asked) >= len(fragment.text) and _is_telling(asked):
            found.append(Message(len(asked) - 1, code.count("\n", 0, fragment.position), True))
        at = -1
        if run and fragment.position - run[-1][0].position < len(run[-1][0].text) + _MAX_GAP:
            at = asked.find(fragment.text, run[-1][1] + len(run[-1][0].text))
            if at < 0 and not _is_telling(fragment.text):
                continue  # such as the key in `+ row["key"] +`
        if at < 0:
            run, at = [], asked.find(fragment.text)
        if at >= 0:
            run.append((fragment, at))
            if _is_telling(fixed := " ".join(each.text for each, _ in run)):
                row = code.count("\n", 0, run[0][0].position)
                found.append(Message(len(fixed), row, _is_whole(asked, run, len(fixed.split()))))
    return max(found, key=lambda each: (each.whole, each.size), default=None)


def _is_telling(text: str) -> bool:
    if len(text) < _MIN_SIZE or " " not in text:
        return False
    return sum(any(map(str.isalpha, word)) for word in text.split(maxsplit=9)) >= _MIN_WORDS


def _is_whole(asked: str, run: Sequence[tuple[_Fragment, int]], fixed_words: int) -> bool:
    (first, start), (last, end) = run[0], run[-1]
    # "ValueError: " comes from elsewhere, and so does the cause that follows a colon.
    before = asked[:start].rpartition(":")[2]
    after = "" if last.text.endswith(":") else asked[end + len(last.text) :]
    gaps = [(before, first.open_before), (after, last.open_after)]
    gaps += [(asked[at + len(each.text) : to], True) for (each, at), (_, to) in pairwise(run)]
    stray = sum(
        max(len(_PLAIN_WORD.findall(_ENCLOSED.sub("", gap))) - is_open, 0) for gap, is_open in gaps
    )
    shown = 4 * sum(len(each.text) for each, _ in run) >= len(before + after)
    return shown and stray <= (fixed_words - _MIN_WORDS) // 2


def _fragments(code: str) -> Iterator[_Fragment]:
    for position, literal in _literals(code):
        if _PLAIN.fullmatch(literal):
            pieces = [literal]
        else:
            pieces = _PLACEHOLDER.split(literal.replace("%%", "\\%"))
        for at, piece in enumerate(pieces):
            if text := collapsed(_ESCAPE.sub(r"\1", piece) if "\\" in piece else piece):
                # A space at a string's edge shows that a value is joined to it.
                before = at > 0 or piece[0] in " '"
                after = at < len(pieces) - 1 or piece[-1] in " '="
                yield _Fragment(text, position, before, after)


def _literals(code: str) -> Iterator[tuple[int, str]]:
    """Each string's position and text. A docstring is no message, whatever it quotes."""
    at = 0
    while literal := _LITERAL.search(code, at):
        start, at = literal.span()
        if text := literal[literal.lastindex or 0]:
            yield start, text
        elif code.startswith('"""', start):
            opening = _DOCSTRING_START.fullmatch(code, code.rfind("\n", 0, start) + 1, start + 3)
            if opening and (end := code.find('"""', start + 3)) >= 0:
                at = end + 3
