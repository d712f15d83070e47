"""Finding the files of a tree without opening them."""

import os
import stat
import sys
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from p3fusion.errors import P3Error
from p3fusion.source.ignoring import Ignores
from p3fusion.source.reading import reason_by_status
from p3fusion.source.rules import Rules, Skipped
from p3fusion.source.screening import reason_by_name

_NEVER = frozenset({".git", ".hg", ".svn", ".jj", ".p3fusion", "__pycache__", ".ipynb_checkpoints"})
_DEPENDENCY_NAMES = frozenset({"node_modules", "bower_components", "site-packages", ".tox", ".nox"})
# A virtual environment, a conda environment or a build cache under any name holds one of these.
_DEPENDENCY_MARKS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A file to index. `path` is relative to the root, with `/`; the rest tells if it changed."""

    path: str
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> Self:
        return cls(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def walk(root: Path, rules: Rules) -> Iterator[SourceFile | Skipped]:
    """Each file that is neither ignored nor excluded, in a fixed order. No link is followed."""
    top = Path(os.path.realpath(root))
    absolute = top.as_posix().removesuffix("/") + "/"
    pending = [("", Ignores.above(top), rules)]
    while pending:
        folder, ignores, rules = pending.pop()
        try:
            with os.scandir(absolute + folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            if not folder:
                raise P3Error(f"cannot read the folder {root}: {error.strerror}.") from error
            yield Skipped(folder[:-1], "unreadable")
            continue
        if folder and _holds_dependencies(folder, entries.keys()):
            if (requested := rules.inside(folder)) is None:
                yield Skipped(folder[:-1], "dependencies")
                continue
            rules = requested
        if folder and ".git" in entries:
            ignores = Ignores.of_repository(top / folder)
        if ".gitignore" in entries:
            ignores = ignores.with_file(top / folder / ".gitignore", top / folder)
        for name in sorted(entries.keys() - _NEVER):
            is_folder = entries[name].is_dir(follow_symlinks=False)
            path = folder + name + "/" * is_folder
            if not rules.selects(path):
                continue
            ignored = ignores.match(absolute + path)
            wanted = not ignored or absolute + path in ignores.tracked
            if not is_folder:
                if wanted or rules.asks_for(path):
                    yield _examine_file(entries[name], path, rules)
                continue
            inner = rules.inside(path) if ignored else rules
            if not (inner or wanted):
                continue
            if skipped := _examine_folder(entries[name], path[:-1]):
                yield skipped
            elif inner:
                pending.append((path, ignores, inner))
            else:
                pending.append((path, replace(ignores, everything=True), rules))


def _holds_dependencies(folder: str, names: Set[str]) -> bool:
    return folder.split("/")[-2] in _DEPENDENCY_NAMES or not names.isdisjoint(_DEPENDENCY_MARKS)


def _examine_folder(entry: os.DirEntry[str], path: str) -> Skipped | None:
    # Python reports a Windows junction as a folder, though it can loop or leave the tree.
    if sys.platform == "win32":
        tag = entry.stat(follow_symlinks=False).st_reparse_tag
        if tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
            return Skipped(path, "link")
    return _misnamed(path)


def _examine_file(entry: os.DirEntry[str], path: str, rules: Rules) -> SourceFile | Skipped:
    if skipped := _misnamed(path):
        return skipped
    if (reason := reason_by_name(path)) and not rules.asks_for(path, reason):
        return Skipped(path, reason)
    try:
        status = entry.stat(follow_symlinks=False)
    except OSError:
        return Skipped(path, "unreadable")
    if reason := reason_by_status(status.st_mode, status.st_size, rules):
        return Skipped(path, reason)
    return SourceFile.of(path, status)


def _misnamed(path: str) -> Skipped | None:
    """Neither store nor JSON can hold such a name, so it is reported in an escaped form."""
    shown = path.encode(errors="backslashreplace").decode()
    return Skipped(shown, "name is not UTF-8") if shown != path else None
