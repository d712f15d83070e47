"""Finding private keys: under a PEM or PuTTY header, or as bare base64."""

import re
from base64 import b64decode
from collections.abc import Iterator

from p3fusion.source.secrets.values import Place

# The body runs to the next marker. A header alone is in any code that handles keys.
_ARMOURED = re.compile(
    r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)? ?-{4,5}((?:[^-]|-(?!---)){0,20000}+)(-+ ?END)?"
)
_PUTTY = re.compile(r"Private-Lines: \d+(?:\\[nr])*((?:\s*+[A-Za-z0-9+/=]++(?![\w-]))++)")
# In a string, a line of the key ends at an escaped line break, and JSON may escape a slash.
_LINE = re.compile(r"(?:\\+[nr]|&#x?\w+;)*+((?:[^\n\\&]|\\++(?![nr])|&(?!#))++)")
_RUN = re.compile(r"(?:[A-Za-z0-9+/=]|\\/)+")
_FULL_LINE_SIZE = 40
# The lines of `Proc-Type:`, `Comment:` and the like that may stand above the key.
_MAX_HEADER_LINES = 8

# How a PEM marker, JSON, a DER sequence and OpenSSH's format start in base64.
_ENCODED = re.compile(
    r"(?:LS0tLS1|eyJ|ewo|M(?:I[GI]|[CEFH].CAQ)|b3BlbnNzaC1rZXk)[A-Za-z0-9+/]{40,}+"
    r"(?:(?:\\n|[\"']?[ \t+,\\]*+\r?\n[ \t+]*+[\"']?)[A-Za-z0-9+/]++(?=[=\"'\r\n\\]|\Z))*+=*"
)
_GLUE = re.compile(r"\\n|[\"']?[ \t+,\\]*+\r?\n[ \t+]*+[\"']?")
# A key's sequence opens with a version number. A certificate's and a public key's do not.
_DECODED = re.compile(
    rb"PRIVATE KEY|\Aopenssh-key|\A0(?:\x82..|\x81.|.)\x02\x01[\0\1\3][0\2\4]", re.DOTALL
)


def private_keys(text: str) -> Iterator[Place]:
    for block in _ARMOURED.finditer(text):
        yield from _key_lines(text, block.span(1), closed=bool(block[2]))
    yield from (block.span(1) for block in _PUTTY.finditer(text))
    for block in _ENCODED.finditer(text):
        digits = _GLUE.sub("", block[0]).rstrip("=")
        if _DECODED.search(b64decode(digits[: len(digits) // 4 * 4].replace("=", "A") + "==")):
            for line in _LINE.finditer(text, *block.span()):
                yield from (run.span() for run in _runs(text, line))


def _key_lines(text: str, body: Place, *, closed: bool) -> Iterator[Place]:
    """The base64 under a header, whatever quotes, comment marks or calls surround its lines."""
    found = False
    for number, line in enumerate(_LINE.finditer(text, *body)):
        if not (runs := _runs(text, line)):
            continue
        full = [run for run in runs if len(run[0]) >= _FULL_LINE_SIZE and _is_mixed(run[0])]
        alone = len(runs) == 1 and (found or _is_mixed(runs[0][0]))
        if closed and (alone or full or found):
            last = [run for run in runs if _is_delimited(text, run)] if full or found else runs
            yield from (run.span() for run in (*full, *last))
        elif full:
            yield from (run.span() for run in full)
        elif found or number >= _MAX_HEADER_LINES:
            return
        else:
            continue
        found = True


def _runs(text: str, line: re.Match[str]) -> list[re.Match[str]]:
    return [run for run in _RUN.finditer(text, *line.span(1)) if run[0].strip("+/=")]


def _is_mixed(run: str) -> bool:
    return len(run) >= 16 and not run.islower() and not re.fullmatch(r"(?:[A-Z]?[a-z]{2,}+)+", run)


def _is_delimited(text: str, run: re.Match[str]) -> bool:
    """Whether it is data, and not a name such as that of the call that appends it."""
    return text[run.end() : run.end() + 1] in ("", *"\n\r\\ -&<") or (
        text[run.end()] in "\"'`" and text[run.start() - 1] in "\"'`n"
    )
