"""Finding the files of a tree without opening them."""

import os
import stat
import sys
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from p3fusion.errors import P3Error
from p3fusion.source.dependencies import installed_parts, is_package_folder
from p3fusion.source.ignoring import Ignores, Tracked, repeats_checkout
from p3fusion.source.reading import reason_by_status
from p3fusion.source.rules import Rules, Skipped
from p3fusion.source.screening import reason_by_name
from p3fusion.source.subtree import Subtree

_NEVER = frozenset({".git", ".hg", ".svn", ".jj", ".p3fusion", "__pycache__", ".ipynb_checkpoints"})

# Is told of each folder before that is listed: "" for the root, and else a path that ends in `/`.
Entering = Callable[[str], None]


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


def walk(
    root: Path, rules: Rules, only: Subtree | None = None, entering: Entering | None = None
) -> Iterator[SourceFile | Skipped]:
    """Each file that is neither ignored nor excluded, in a fixed order. No link is followed."""
    top = Path(os.path.realpath(root))
    absolute = top.as_posix().removesuffix("/") + "/"
    pending = [("", Ignores.above(top), rules)]
    while pending:
        folder, ignores, rules = pending.pop()
        if entering:
            entering(folder)
        try:
            with os.scandir(absolute + folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            if not folder:
                raise P3Error(f"cannot read the folder {root}: {error.strerror}.") from error
            yield Skipped(folder[:-1], "unreadable")
            continue
        here = top / folder
        if reason := folder and _foreign(here, entries.keys(), top, ignores):
            if (requested := rules.inside(folder)) is None:
                yield Skipped(folder[:-1], reason)
                continue
            rules = requested
        if folder and ".git" in entries:
            ignores = Ignores.of_repository(here)
        if ".gitignore" in entries:
            ignores = ignores.with_file(here / ".gitignore", here)
        if folder and not reason:
            ignores = ignores.with_patterns(installed_parts(here.name, entries.keys()), here)
        for name in sorted(entries.keys() - _NEVER):
            if only and not only.reaches(folder + name):
                continue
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


def _foreign(folder: Path, names: Set[str], root: Path, ignores: Ignores) -> str | None:
    """Why nothing in a folder is the project's own, if that is so."""
    if is_package_folder(folder.name):
        return "dependencies"
    if ".git" in names and repeats_checkout(folder, root, ignores.tracked):
        return "worktree"
    if not installed_parts(folder.name, names):
        return None
    tracked = Tracked(folder) if ".git" in names else ignores.tracked
    # An environment that was committed is one all the same.
    is_committed = (folder / "pyvenv.cfg").as_posix() in tracked
    return None if tracked.any_below(folder) and not is_committed else "dependencies"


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
    if shown == path:
        return None
    is_utf8 = os.fsencode(path).decode(errors="replace").encode() == os.fsencode(path)
    return Skipped(shown, "name needs a UTF-8 locale" if is_utf8 else "name is not UTF-8")
