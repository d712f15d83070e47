"""Patterns with the syntax and meaning of `.gitignore`. Dulwich translates them."""

import re
from collections.abc import Iterable
from itertools import groupby

from dulwich.wildmatch import MalformedPattern, translate

_NOTHING = b"(?!)"
# In a translated pattern: a star, and the text between it and another star.
_BETWEEN_STARS = re.compile(rb"\[\^/\]\*((?:\\.|[^*+\\])+?)(?=\[\^/\]\*)", re.DOTALL)


class Globs:
    """An ordered list of patterns, of which the last that matches decides."""

    def __init__(self, patterns: Iterable[str], *, ignore_case: bool = False) -> None:
        flags = re.DOTALL | (re.IGNORECASE if ignore_case else 0)
        # Each run of one sign is two expressions, so a path costs a few matches, not hundreds.
        self._runs: list[tuple[bool, re.Pattern[bytes], re.Pattern[bytes]]] = []
        for negated, run in groupby(patterns, key=lambda pattern: pattern.startswith("!")):
            globs = [pattern[negated:] for pattern in run]
            names = (_expression(glob) for glob in globs if "/" not in glob.removesuffix("/"))
            paths = (_expression(glob) for glob in globs if "/" in glob.removesuffix("/"))
            by_name, by_path = (re.compile(b"|".join(x) or _NOTHING, flags) for x in (names, paths))
            self._runs.insert(0, (not negated, by_name, by_path))

    def verdict(self, path: str) -> bool | None:
        """True if matched, False if taken back by `!`, else None. A folder's path ends in `/`.

        Only the path itself is matched, not the folders above it.
        """
        subject = _as_bytes(path)
        name_start = subject.rfind(b"/", 0, -1) + 1
        for matched, by_name, by_path in self._runs:
            if by_name.fullmatch(subject, name_start) or by_path.fullmatch(subject):
                return matched
        return None

    def covers(self, path: str) -> bool:
        """Whether the path is matched, or else the nearest folder above it that has a verdict."""
        while path and (verdict := self.verdict(path)) is None:
            path = path[: path.rfind("/", 0, -1) + 1]
        return bool(path and verdict)


def _expression(glob: str) -> bytes:
    try:
        translated = translate(_as_bytes(glob.removesuffix("/").removeprefix("/")))
    except MalformedPattern:
        return _NOTHING
    # Atomic groups, or a pattern of many stars would take exponential time.
    bounded = _BETWEEN_STARS.sub(rb"(?>[^/]*?\1)", translated)
    return bounded + b"(?<=[^/])" + (b"/" if glob.endswith("/") else b"/?")


def _as_bytes(text: str) -> bytes:
    """git matches bytes: `?` is one of them."""
    return text.encode(errors="surrogatepass")
