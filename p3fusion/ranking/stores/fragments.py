"""What a piece of code defines, when it was cut anywhere and its language may be unknown."""

import re
from dataclasses import replace
from itertools import pairwise

from p3fusion.source import Chunk, Definition
from p3fusion.source.definitions import nested

_MODIFIERS = r"""(?:(?:export|default|pub(?:\([\w ]+\))?|public|private|protected|internal|static
    |final|abstract|async|unsafe|const|local|open|override|sealed|data|suspend|inline|declare
    |partial|readonly|virtual|mutating)[ ])*+"""
_NOT_A_NAME = r"""(?!(?:if|else|elif|for|foreach|while|switch|catch|return|with|new|await|throw
    |function|match|when|case|using|lock|synchronized|assert|yield|go|defer)\b)"""
_HEADING = re.compile(
    rf"""(?P<indent>[ \t]*+){_MODIFIERS}(?:
      (?:class|struct|interface|trait|enum|protocol|record|object|module|defmodule|type)[ ]
        (?P<type>[A-Z_][\w.]*|\w+(?=[ ]?[({{:]|[ ]struct))
    | (?:impl(?:<[^>]*>)?[ ](?:\S+[ ]for[ ])?|extension[ ])(?P<scope>[A-Z]\w*)
    | func[ ]\(\w*[ ]?\*?(?P<receiver>\w+)[^)]*\)[ ](?P<method>\w+)
    | (?:defp?|defmacro|function[ ]?[*&]?|func|fun|fn)[ ](?P<declared>[\w$.:]*[\w$])
        (?=[?!]?[ ]*(?:[(<\[]|do\b|$))
    | (?:(?:var|let)[ ])?(?P<assigned>[\w$.]+)[ ]?[=:][ ](?:async[ ])?
        (?:function\b|\([^()]*\)(?::[^=]+)?[ ]=>)
    | {_NOT_A_NAME}(?:[\w<>\[\],.?*&:]+[ ]+){{0,4}}[*&]*{_NOT_A_NAME}(?P<typed>[\w$:]+)
        \([^;()'"]*\)[\w ,.:<>\[\]|?]*\{{$
    )""",
    re.VERBOSE,
)
_ABOVE = re.compile(r"[ \t]*(?:@\w|#|//|/?\*|--)")
# At a heading's own depth, these go on with it or close it.
_GOES_ON = re.compile(r"[ \t]*(?:[{})\]]|end\b|where\b)")
_QUALIFIER = re.compile(r"(?:\.prototype)?[.:]+")
# Longer lines are data, and a record with more headings is a generated table.
_MAX_HEADING_SIZE = 240
_MAX_DEFINITIONS = 500


def definitions_in(text: str, first_line: int = 1) -> list[Definition]:
    """Headings are known by their form, and a body by its indentation."""
    lines = text.split("\n")
    bare = [line[:_MAX_HEADING_SIZE].rstrip() for line in lines]
    # A brace on a line of its own belongs to the heading above it.
    opened = (line + " {" * (below.lstrip() == "{") for line, below in pairwise([*bare, ""]))
    headings = map(_HEADING.match, opened)
    found = [(row, heading) for row, heading in enumerate(headings) if heading]
    around: list[tuple[int, str]] = []
    definitions = []
    for row, heading in found[:_MAX_DEFINITIONS]:
        group, first, last = heading.lastgroup or "", row, _last_row(lines, row, heading["indent"])
        while first and _ABOVE.match(lines[first - 1]):
            first -= 1
        around = [each for each in around if each[0] >= row]
        *owners, name = _QUALIFIER.split(heading[group])
        owners = [*(outer for _, outer in around), heading["receiver"], *owners]
        symbol = ".".join([*filter(None, owners), name])
        kind = group if group in ("type", "scope") else "function"
        rows = (each + first_line - 1 for each in (first, row, last))
        if name:
            definitions.append(((row, last + 1), Definition.at(symbol, name, kind, *rows)))
            around.append((last, name))
    return nested(definitions)


def definitions_of(chunk: Chunk) -> list[Definition]:
    """Those in its text. Its symbol, if it has one, adds the class that was cut off."""
    found, name = definitions_in(chunk.text, chunk.start_line), chunk.symbol.rpartition(".")[2]
    return [replace(it, symbol=chunk.symbol) if it.name == name else it for it in found]


def _last_row(lines: list[str], row: int, indent: str) -> int:
    last, deeper = row, (f"{indent} ", f"{indent}\t")
    for at in range(row + 1, len(lines)):
        if (line := lines[at]).strip():
            if not (line.startswith(deeper) or (line.startswith(indent) and _GOES_ON.match(line))):
                break
            last = at
    return last
