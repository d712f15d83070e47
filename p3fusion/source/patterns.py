"""Definitions that no grammar wheel gives, found by their first line and their brackets."""

import re

from p3fusion.source.definitions import Definition, nested
from p3fusion.source.lines import Lines

# The name of the group that matches is the kind.
PATTERNS = {
    "bash": re.compile(r"[ \t]*@test[ \t]+([\"'])(?P<test>.+)\1[ \t]*\{"),
    "protobuf": re.compile(
        r"[ \t]*(?:(?:message|enum|service)[ \t]+(?P<type>\w+)|rpc[ \t]+(?P<function>\w+))"
        r"[ \t]*(?:[{(]|$|//)"
    ),
    "r": re.compile(
        r"[ \t]*(?:`?(?P<function>[\w.]+)`?[ \t]*(?:<<?-|=)[ \t]*(?:function[ \t]*|\\)\("
        r"|(?P<type>[\w.]+)[ \t]*<-[ \t]*(?:R6::)?(?:R6Class|setRefClass|setClass)\("
        r"|test_that\(([\"'])(?P<test>.+?)\3)"
    ),
}
_COMMENT_MARKS = ("#", "//", "/*", "*")
_TOKEN = re.compile(r"\\.|\"(?:[^\"\\]|\\.)*+\"|'[^']*+'|(?<!\S)(?:#|//).*|[(){}]")


def list_by_pattern(language: str, lines: Lines) -> list[Definition]:
    matches = enumerate(map(PATTERNS[language].match, lines.rows))
    starts = {row: match for row, match in matches if match}
    ends = _ends(lines, starts) if starts else {}
    found: list[tuple[tuple[int, int], Definition]] = []
    around: list[Definition] = []
    for row, match in starts.items():
        kind, top = str(match.lastgroup), lines.top_of_comments(row, _COMMENT_MARKS)
        while around and around[-1].end_line <= row:
            around.pop()
        owners = [each.symbol for each in around[-1:] if "test" not in (kind, each.kind)]
        last = ends.get(row, row)
        around.append(
            Definition.at(".".join([*owners, match[kind]]), match[kind], kind, top, row, last)
        )
        found.append(((row, last + 1), around[-1]))
    return nested(found)


def _ends(lines: Lines, starts: dict[int, re.Match[str]]) -> dict[int, int]:
    """For each start, the first row after which its brackets are closed and no body opens."""
    ends: dict[int, int] = {}
    unclosed: list[tuple[int, int]] = []
    depth = 0
    for row, line in enumerate(lines.rows):
        if row in starts:
            unclosed.append((row, depth))
        for token in _TOKEN.findall(line):
            depth += (token in "({") - (token in ")}")
        goes_on = "".join(lines.rows[row + 1 : row + 2]).lstrip().startswith(("{", "returns"))
        while unclosed and depth <= unclosed[-1][1] and not goes_on:
            ends[unclosed.pop()[0]] = row
    return ends
