"""Text that is safe to print: results on stdout, notices on stderr."""

from __future__ import annotations

import codecs
import json
import re
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

# Controls other than tab and newline, and the marks that reorder what a terminal shows.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

NOTHING_FITS = "Nothing fits this query well, so these results may all be wrong."


def printable(text: str) -> str:
    """`text` with everything that a terminal would obey written out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """The same for a name, which must not start a line of its own."""
    return printable(text).replace("\n", "\\n")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_json(value: object, indent: int | None = 2) -> None:
    """Text is written as it is to a UTF-8 stream, and with JSON's escapes to any other."""
    is_utf8 = codecs.lookup(sys.stdout.encoding or "ascii").name == "utf-8"
    text = json.dumps(value, indent=indent, ensure_ascii=not is_utf8)
    click.echo(_UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def notice(text: str) -> None:
    # Through the current sys.stderr, which a progress bar replaces to keep itself below.
    print(printable(text), file=sys.stderr, flush=True)


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup in the text that it is given, and honours NO_COLOR."""
    from rich.console import Console

    class PipeAwareConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    return PipeAwareConsole(stderr=stderr, markup=False, emoji=False, highlight=False)
