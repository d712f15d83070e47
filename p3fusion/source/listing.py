"""A parsed file's definitions as they are stored: its declarations, and its tests by title.

A query captures a test's `@title`, the `@group` written beside it if any, and the whole as `@test`
or, if it only holds others, as `@suite`. Tests play no part in where a file is cut.
"""

import re
from collections.abc import Iterator

from p3fusion.source.definitions import Definition, nested
from p3fusion.source.lines import Lines
from p3fusion.source.outline import Outline
from p3fusion.source.parsing import rows_of, text_of

_QUOTED = re.compile(r"r?(\"\"\"|[\"'`])(.*)\1", re.DOTALL)
_ESCAPED_QUOTE = re.compile(r"\\(?=[\"'`])")


def list_definitions(outline: Outline, lines: Lines, others: list[Definition]) -> list[Definition]:
    """`others` were found without the grammar, which takes a Bats test for a row of commands."""
    tests = list(_tests(outline, lines))
    # A test that is written like a function is also declared, as `TEST` or `test`.
    extents = {extent for extent, _ in tests}
    declared = [
        (
            (each.start_byte, each.end_byte),
            Definition.at(each.symbol, each.name, each.kind, each.first, each.name_row, each.last),
        )
        for each in outline.declarations
        if (each.start_byte, each.end_byte) not in extents
    ]
    if others:
        every = [*(each for _, each in declared), *others]
        return nested(((each.name_line, each.end_line + 1), each) for each in every)
    return nested([*declared, *tests])


def _tests(outline: Outline, lines: Lines) -> Iterator[tuple[tuple[int, int], Definition]]:
    titled = {match["title"][0].start_byte: match for match in outline.matches if "title" in match}
    around: list[tuple[int, str]] = []
    for _, match in sorted(titled.items()):
        node = (match.get("test") or match["suite"])[0]
        end = match.get("body", [node])[0]
        while around and around[-1][0] <= node.start_byte:
            around.pop()
        titles = [title_of(text_of(each)) for each in (*match.get("group", ()), *match["title"])]
        if not titles[-1]:
            continue
        symbol = " > ".join([*(above for _, above in around[-1:]), *titles])
        first, name_row = rows_of(node, lines)[0], rows_of(match["title"][0], lines)[0]
        kind = "test" if "test" in match else "scope"
        rows = outline.top_of(first), name_row, rows_of(end, lines)[1]
        test = Definition.at(symbol, titles[-1], kind, *rows)
        around.append((end.end_byte, test.symbol))
        yield (node.start_byte, end.end_byte), test


def title_of(written: str) -> str:
    """A string's or a name's text on one line, without quotes."""
    quoted = _QUOTED.fullmatch(written)
    return " ".join(_ESCAPED_QUOTE.sub("", quoted[2] if quoted else written).split())
