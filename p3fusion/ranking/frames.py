"""Reading the frames of a stack trace, and any other `path:line`, in a text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_PATH = (
    r"(?P<path>(?<![^\s\"'`(<=,])(?:[A-Za-z]:|file:|https?:)?"
    r"[^\s\"'`<>:,=(][^\s\"'`<>:,=]{0,300}?\.\w{1,10})"
)
_LINE = r"(?P<line>\d{1,7})"
# Python lists the innermost frame last, in its own traces, pytest's and IPython's.
_OUTERMOST_FIRST = tuple(
    map(
        re.compile,
        (
            rf'File "(?P<path>[^"]+)", line {_LINE}(?:, in (?P<name>\S+))?',
            rf"^(?P<path>\S+\.py):{_LINE}: (?:in (?P<name>\S+)|\w*$)",
            rf"^(?:File )?(?P<path>\S+\.py)(?::{_LINE},?)? in (?P<name>[\w.<>]+)",
        ),
    )
)
_INNERMOST_FIRST = tuple(
    map(
        re.compile,
        (
            # The JVM, whose package gives the folders.
            r"\bat (?:\S*/)?(?P<package>(?:\w+\.)*)[\w$]+\.(?P<name>[\w$<>-]+)"
            rf"\((?P<path>[\w$-]+\.\w+):{_LINE}\)",
            # .NET, and then Node, Rust, gdb and the like.
            rf"\bat (?P<name>[^\s(]+)\(.*\) in (?P<path>.+):line {_LINE}",
            rf"\bat (?:async |new )?(?P<name>[^\s(]+) (?:\[as \S+\] )?\((?P<path>.+?):{_LINE}[:)]",
            # Ruby.
            rf"{_PATH}:{_LINE}:in [`'](?:block .*?in )?(?P<name>[^']+)'",
            # PHP and compilers, links to a line, and any `path:line`.
            rf"{_PATH}(?::|\(| on line |, line |#L){_LINE}",
        ),
    )
)
_MAX_LINE_LENGTH = 1000


@dataclass(frozen=True)
class Frame:
    """`path` is as written. `name` is the function's, where the trace gives it."""

    path: str
    line: int | None
    name: str | None
    row: int


def read_frames(lines: list[str]) -> list[Frame]:
    """The frames in these lines, innermost first."""
    lines = [line.strip()[:_MAX_LINE_LENGTH] for line in lines]
    python = list(_frames(lines, _OUTERMOST_FIRST))
    taken = {frame.row for frame in python}
    others = [frame for frame in _frames(lines, _INNERMOST_FIRST) if frame.row not in taken]
    return python[::-1] + others


def _frames(lines: list[str], patterns: tuple[re.Pattern[str], ...]) -> Iterator[Frame]:
    for row, line in enumerate(lines):
        matches = (pattern.search(line) for pattern in patterns if "." in line)
        if match := next(filter(None, matches), None):
            found = match.groupdict()
            path = (found.get("package") or "").replace(".", "/") + found["path"]
            # `<module>`, `<anonymous>` and the like name nothing in the code.
            name = found.get("name") or ""
            names = [] if name.endswith(">") else re.findall(r"\w+", name)
            number = int(found["line"]) if found["line"] else None
            yield Frame(path, number, names[-1] if names else None, row)
