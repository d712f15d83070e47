"""Cutting Markdown at its headings."""

import re
from collections.abc import Iterator
from dataclasses import replace

from p3fusion.source.definitions import MAX_SYMBOL_SIZE, Definition
from p3fusion.source.lines import Lines, Span
from p3fusion.source.packing import pack_lines

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_UNDERLINE = re.compile(r" {0,3}(?:(=+)|--+)\s*")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_FRONT_MATTER = re.compile(r"--- *\n(?:.+\n)+?--- *$", re.MULTILINE)


def cut_markdown(lines: Lines) -> Iterator[tuple[Span, str, tuple[str, ...]]]:
    """The rows of each chunk and the trail of headings above it. Prose defines no names."""
    trail: dict[int, str] = {}
    start, heading_end = 0, -1
    for first, last, level, title in (*_headings(lines), (len(lines.rows), 0, 0, "")):
        # A heading with nothing under it stays with the subsection that follows.
        if lines.filled_before(first) > heading_end or level <= max(trail, default=0):
            symbol = " > ".join(trail.values())[-MAX_SYMBOL_SIZE:]
            yield from ((span, symbol, ()) for span in pack_lines(lines, (start, first - 1)))
            start = first
        trail = {above: text for above, text in trail.items() if above < level} | {level: title}
        heading_end = last


def sections(lines: Lines) -> list[Definition]:
    """Each heading, with all that lies under it."""
    found: list[Definition] = []
    around: list[tuple[int, int]] = []
    for first, _, level, title in (*_headings(lines), (len(lines.rows), 0, 0, "")):
        while around and around[-1][0] >= level:
            _, ended = around.pop()
            found[ended] = replace(found[ended], end_line=lines.filled_before(first) + 1)
        parent = around[-1][1] if around else None
        symbol = title if parent is None else f"{found[parent].symbol} > {title}"
        around.append((level, len(found)))
        names, line = (symbol[-MAX_SYMBOL_SIZE:], title[:MAX_SYMBOL_SIZE]), first + 1
        found.append(Definition(*names, "section", line, line, line, parent))
    return found[:-1]


def _headings(lines: Lines) -> Iterator[tuple[int, int, int, str]]:
    """First row, last row, level and title of each heading outside code and front matter."""
    front_matter = _FRONT_MATTER.match(lines.text)
    fence = ""
    paragraph: list[str] = []
    for row in range(front_matter[0].count("\n") + 1 if front_matter else 0, len(lines.rows)):
        line = lines.rows[row]
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif heading := _HEADING.match(line):
            yield row, row, len(heading[1]), heading[2].rstrip().removesuffix(f" {heading[1]}")
        elif len(paragraph) == 1 and (underline := _UNDERLINE.fullmatch(line)):
            yield row - 1, row, 1 if underline[1] else 2, paragraph[0].strip()
        elif line.strip():
            paragraph.append(line)
            continue
        paragraph = []
