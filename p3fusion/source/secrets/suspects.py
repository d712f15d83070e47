"""Telling whether removed text may have held a secret that was not masked.

A wrong yes costs only time, so this is far less exacting than masking is.
"""

import re
from collections.abc import Iterable, Set

from p3fusion.source.secrets.names import has_secret_name
from p3fusion.source.secrets.values import is_random

WORD = re.compile(r"\w+")
_MIN_SIZE = 4
# Letters with digits, as in `hunter2`, but not as in `float32` or `0xff`.
_STRONG = re.compile(
    r"(?!0x|[a-z_]+(?:8|16|32|64|128|256|512)(?:_[a-z_]+)?$)(?=.*\d)(?=.*[a-z]).{6}", re.I
)
_SAYS_PASSWORD = re.compile(r"pass(?:w|phrase|code)|pwd|secret|credential|api.?key|redacted", re.I)
_SAYS_ACCESS = re.compile(r"pass|token|log_?[io]n|sign_?in|auth|connect|crypt|\bpin\b", re.I)
_QUOTED = re.compile(r"([\"'`])(.{1,500}?)\1")


def may_hold_secret(path: str, texts: Iterable[str], removed: Set[str]) -> bool:
    """Whether any of the words that are `removed` from these texts of a file could be one."""
    if has_secret_name(path):
        return True
    words = {word for word in removed if len(word) >= _MIN_SIZE}
    if any(is_random(word) or _STRONG.match(word) for word in words):
        return True
    for line in (line for text in texts for line in text.split("\n")):
        if _SAYS_PASSWORD.search(line):
            values = line
        elif _SAYS_ACCESS.search(line):
            values = " ".join(quoted[2] for quoted in _QUOTED.finditer(line))
        else:
            continue
        if not words.isdisjoint(WORD.findall(values)):
            return True
    return False
