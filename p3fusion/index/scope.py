"""The part of an index that a search is confined to."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from p3fusion.arguments import several
from p3fusion.source.globs import Globs
from p3fusion.source.languages import languages_named


@dataclass(frozen=True)
class Scope:
    """Chunks under any of `paths` (files, folders or globs) and in any of `languages`."""

    paths: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()

    @classmethod
    def of(cls, path: str | Iterable[str] | None, language: str | Iterable[str] | None) -> Self:
        paths = tuple(
            posixpath.normpath(anchored(one).removesuffix("/**")) for one in several(path)
        )
        languages = tuple(each for name in several(language) for each in languages_named(name))
        return cls(() if "." in paths else paths, languages)

    def holds(self, path: str, language: str) -> bool:
        in_languages = not self.languages or language in self.languages
        return in_languages and (not self.paths or bool(self._globs.verdict(path)))

    @cached_property
    def _globs(self) -> Globs:
        # Brackets stay literal: web frameworks name folders `[id]`.
        globs = [re.sub(r"[\\\[]", r"\\\g<0>", path) for path in self.paths]
        return Globs(f"/{glob}{below}" for glob in globs for below in ("", "/**"))


def anchored(path: str) -> str:
    """The path as from the top of a tree: a glob without a slash, such as `*.py`, is anywhere."""
    return f"**/{path}" if ("*" in path or "?" in path) and "/" not in path else path
