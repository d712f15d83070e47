"""A few files and folders of a tree, for a walk that need not see the rest."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from p3fusion.errors import P3Error

# Each of these decides what is indexed of the whole folder that it lies in.
_DECIDING = frozenset({".git", ".gitignore", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})


class Subtree:
    """What a change at `paths` can affect. They are relative to the root, and need not exist."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.tops = frozenset(map(_affected, paths))
        self.above = frozenset(str(up) for top in self.tops for up in PurePosixPath(top).parents)

    @property
    def is_whole(self) -> bool:
        return "." in self.tops

    def reaches(self, path: str) -> bool:
        """Whether a file or folder lies in it, or on the way to it."""
        if path in self.above:
            return True
        while path and path not in self.tops:
            path = path.rpartition("/")[0]
        return bool(path) or self.is_whole


def _affected(path: str) -> str:
    named = PurePosixPath(path)
    if named.is_absolute() or ".." in named.parts:
        raise P3Error(f"{path} is not a path within the tree. Write it from the tree's root.")
    # A name that is not UTF-8 is known only in its escaped form, so its folder stands for it.
    for at, name in enumerate(named.parts):
        if name in _DECIDING or name.encode(errors="replace").decode() != name:
            return str(PurePosixPath(*named.parts[:at]))
    return str(named)
