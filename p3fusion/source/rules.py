"""The user's choice of files, and the record of a file that was left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from p3fusion.arguments import several
from p3fusion.source.globs import Globs
from p3fusion.source.screening import reason_by_name

_BY_NAME = "by name"


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file or folder that is not indexed. `reason` is a short phrase to count by."""

    path: str
    reason: str


@dataclass(frozen=True)
class Rules:
    """Patterns as in `.gitignore`, relative to the root. With `include`, only its matches count."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_file_size: int = 5_000_000

    def updated(
        self,
        include: Sequence[str] | None,
        exclude: Sequence[str] | None,
        max_file_size: int | None,
    ) -> Rules:
        """Exclusions add up, since one that was forgotten would let private files back in."""
        clears = exclude is not None and (not exclude or "" in list(exclude))
        added = several(exclude)
        kept = () if clears else tuple(glob for glob in self.exclude if glob not in added)
        return Rules(
            self.include if include is None else several(include),
            kept + added,
            max_file_size or self.max_file_size,
        )

    def selects(self, path: str) -> bool:
        """Whether the patterns leave this path in. A folder's path ends in `/`."""
        if self.exclude and self._excluded.verdict(path):
            return False
        return not self.include or path.endswith("/") or self._included.covers(path)

    def asks_for(self, path: str, reason: str | None = None) -> bool:
        """Whether `include` singles out a file that is ignored, or screened out for this reason.

        `.env` and `*.pem` ask for secrets. `*`, `*.json` and `src/**` do not.
        """
        return any(
            globs.verdict(path) and (reason != "secret" or kind in ("secret", _BY_NAME))
            for kind, globs in self._requests
        )

    def inside(self, folder: str) -> Rules | None:
        """The rules in a folder that is entered only on request; None if no pattern names it."""
        include = tuple(
            glob for glob in self.include if f"{_rooted(glob)}/".lstrip("/").startswith(folder)
        )
        return replace(self, include=include) if include else None

    @cached_property
    def _included(self) -> Globs:
        return Globs(map(_rooted, self.include))

    @cached_property
    def _excluded(self) -> Globs:
        return Globs(map(_rooted, self.exclude))

    @cached_property
    def _requests(self) -> list[tuple[str, Globs]]:
        return [(kind, Globs([_rooted(glob)])) for glob in self.include if (kind := _kind(glob))]


def _rooted(glob: str) -> str:
    """The shell's `./src` is `/src` in the syntax of `.gitignore`."""
    return "*" if glob in (".", "./") else glob[1:] if glob.startswith("./") else glob


def _kind(glob: str) -> str | None:
    """What a pattern singles out: a file name, the files skipped for some reason, or nothing."""
    if glob.startswith("!"):
        return None
    if not any(mark in glob.rpartition("/")[2] for mark in "*?["):
        return _BY_NAME
    return reason_by_name(glob.replace("**", "any").replace("*", ""))
