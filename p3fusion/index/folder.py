"""One folder's view of an index, which may cover a larger tree."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from p3fusion.errors import P3Error
from p3fusion.index.scope import anchored


@dataclass(frozen=True)
class Folder:
    """Translates between paths from `path` and the index's, which begin with `prefix`.

    Among several folders, its paths begin with `label`.
    """

    path: Path
    prefix: str = ""
    label: str = ""

    @classmethod
    def of(cls, path: Path, tree: Path | None) -> Self:
        """`tree` is the index's root, or None if it is on another machine."""
        if tree is None or tree == path:
            return cls(path)
        if not path.is_relative_to(tree):
            raise P3Error(f"the index holds {tree}, not {path}.")
        return cls(path, f"{path.relative_to(tree).as_posix()}/")

    def to_index(self, path: str) -> str:
        """A file, folder or glob, relative or absolute. One that leads outside is refused."""
        if "\0" in path:
            raise P3Error("a path cannot hold a NUL character.")
        inner = path[len(self.label) :] if f"{path}/".startswith(self.label) else path
        full = Path(os.path.realpath(self.path / inner))
        if not full.is_relative_to(self.path):
            raise P3Error(f"{path} is outside {self.path}. Name a path within that folder.")
        return posixpath.normpath(self.prefix + full.relative_to(self.path).as_posix())

    def scope(self, path: str | None) -> str:
        """The filter for `path`, or for the whole folder."""
        return f"./{self.to_index(anchored(path or '.'))}"

    def from_index(self, paths: Iterable[str]) -> list[str]:
        """Those of the index's paths that lie in the folder."""
        return [self.shown(path) for path in paths if path.startswith(self.prefix)]

    def shown(self, path: str) -> str:
        return self.label + path.removeprefix(self.prefix)
