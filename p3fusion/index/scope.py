"""The part of an index that a search is confined to."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Self

from p3fusion.arguments import several
from p3fusion.errors import P3Error
from p3fusion.source.globs import Globs
from p3fusion.source.languages import languages_named

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_ALTERNATIVES = 100


@dataclass(frozen=True)
class Scope:
    """Chunks under any of `paths` and none of `excluded`, and in any of `languages`."""

    paths: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    @classmethod
    def of(cls, path: Paths, language: str | Iterable[str] | None, exclude: Paths = None) -> Self:
        """Takes files, folders and globs. As in `.gitignore`, `tests/` is excluded at any depth."""
        paths = tuple(_normal(anchored(glob)) for glob in _globs(path))
        languages = tuple(each for name in several(language) for each in languages_named(name))
        excluded = (g if "/" in g.removesuffix("/") else f"**/{g}" for g in _globs(exclude))
        return cls(() if "." in paths else paths, languages, tuple(map(_normal, excluded)))

    def holds(self, path: str, language: str) -> bool:
        in_languages = not self.languages or language in self.languages
        return in_languages and bool(self._patterns.verdict(path))

    @cached_property
    def _patterns(self) -> Globs:
        signed = [("", path) for path in self.paths or ["*"]] + [("!", p) for p in self.excluded]
        # Brackets stay literal: web frameworks name folders `[id]`.
        globs = [sign + "/" + re.sub(r"[\\\[]", r"\\\g<0>", path) for sign, path in signed]
        return Globs(f"{glob}{below}" for glob in globs for below in ("", "/**"))


def anchored(path: str) -> str:
    """The path as from the top of a tree: a glob without a slash, such as `*.py`, is anywhere."""
    return f"**/{path}" if ("*" in path or "?" in path) and "/" not in path else path


def _globs(paths: Paths) -> list[str]:
    given = [paths] if isinstance(paths, str | os.PathLike) else paths or ()
    texts = several(one if isinstance(one, str) else PurePath(one).as_posix() for one in given)
    return [glob for text in texts for glob in _alternatives(text)]


def _normal(glob: str) -> str:
    return posixpath.normpath(glob.removesuffix("/**"))


def _alternatives(glob: str) -> list[str]:
    """`*.{py,md}` as written, which may be a file's name, and as the shell would spell it out."""
    found = [glob]
    for each in found:
        if braces := _BRACES.search(each):
            found += [each.replace(braces[0], part, 1) for part in braces[1].split(",")]
        if len(found) > _MOST_ALTERNATIVES:
            raise P3Error(f"a path's braces may hold up to {_MOST_ALTERNATIVES} alternatives.")
    return found
