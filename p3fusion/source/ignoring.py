"""Which paths git would ignore, whether or not there is a repository."""

from __future__ import annotations

import os
import re
import subprocess
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from p3fusion.source.globs import Globs
from p3fusion.source.reading import decode

# Spaces at the end of a pattern count only after a backslash.
_PATTERN = re.compile(r"^(?!#)(?: *+(?:\\.|[^ \n]))++", re.MULTILINE)
_WORKTREE_LINK = re.compile(r"gitdir: (.+)/worktrees/[^/]+")


class Tracked:
    """The files that git tracks below a folder. No ignore rule applies to them."""

    def __init__(self, top: Path) -> None:
        self.top = top

    def __contains__(self, path: str) -> bool:
        """`path` is as for `Ignores.match`. A folder counts if it holds a tracked file."""
        relative = path.removeprefix(_prefix(self.top))
        at = bisect_left(self._paths, f"{relative.removesuffix('/')}/")
        found = "".join(self._paths[at : at + 1])
        return found.startswith(relative) if path.endswith("/") else found == f"{relative}/"

    def any_below(self, folder: Path) -> bool:
        return bool(self._paths) and _prefix(folder) in self

    @cached_property
    def _paths(self) -> list[str]:
        listed = ask_git(self.top, "ls-files", "-z").split("\0")[:-1]
        # git lists a submodule as it does a file, so every name ends alike here.
        return sorted(f"{name}/" for name in listed)


@dataclass(frozen=True)
class Ignores:
    """The ignore files in force in a folder, nearest first, each with the folder that it rules."""

    tracked: Tracked
    ignore_case: bool
    layers: tuple[tuple[str, Globs], ...] = ()
    everything: bool = False
    """Within an ignored folder, from which no rule can take anything back."""

    @classmethod
    def above(cls, root: Path) -> Ignores:
        """What the root inherits from the user's settings and from the repository that holds it."""
        top = repository_of(root) or root
        ignores = cls.of_repository(top)
        folder = top
        for name in root.relative_to(top).parts:
            ignores = ignores.with_file(folder / ".gitignore", folder)
            folder /= name
            # Whoever names an ignored folder wants what is in it.
            if ignores.match(_prefix(folder)):
                return cls.of_repository(root)
        return ignores

    @classmethod
    def of_repository(cls, top: Path) -> Ignores:
        """The user's global ignore file and the repository's `info/exclude`."""
        config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))  # noqa: PTH111
        personal = (
            ask_git(top, "config", "--path", "core.excludesFile") or config / "git" / "ignore"
        )
        ignores = cls(Tracked(top), ask_git(top, "config", "--bool", "core.ignoreCase") == "true")
        private = _shared_folder(top) / "info" / "exclude"
        return ignores.with_file(top / personal, top).with_file(private, top)

    def with_file(self, file: Path, folder: Path) -> Ignores:
        try:
            text = decode(file.read_bytes()) if file.is_file() else ""
        except OSError:
            return self
        return self.with_patterns(_PATTERN.findall(text), folder)

    def with_patterns(self, patterns: Sequence[str], folder: Path) -> Ignores:
        if not patterns:
            return self
        layer = _prefix(folder), Globs(patterns, ignore_case=self.ignore_case)
        return replace(self, layers=(layer, *self.layers))

    def match(self, path: str) -> bool:
        """Whether an absolute path, written with `/`, meets a rule. A folder's ends in `/`."""
        if self.everything:
            return True
        for folder, globs in self.layers:
            if (verdict := globs.verdict(path[len(folder) :])) is not None:
                return verdict
        return False


def repository_of(folder: Path) -> Path | None:
    """The top of the checkout that holds a folder."""
    return next((up for up in (folder, *folder.parents) if os.path.lexists(up / ".git")), None)


def worktrees_of(top: Path) -> list[Path]:
    """All checkouts of a repository that has linked ones, the main one first."""
    if not ((top / ".git").is_file() or (top / ".git" / "worktrees").is_dir()):
        return []
    listed = ask_git(top, "worktree", "list", "--porcelain")
    return [Path(os.path.realpath(path)) for path in re.findall("^worktree (.+)", listed, re.M)]


def repeats_checkout(folder: Path, root: Path, tracked: Tracked) -> bool:
    """Whether a folder is a linked worktree of a repository that `root` holds a checkout of."""
    file = folder / ".git"
    try:
        link = _WORKTREE_LINK.fullmatch(
            os.fsdecode(file.read_bytes()).strip() if file.is_file() else ""
        )
    except OSError:
        return False
    if link is None:
        return False
    shared = Path(os.path.realpath(folder / link[1]))
    if shared.name == ".git" and shared.is_relative_to(root):
        return True
    # The link is absolute, so it dangles once the tree is moved or mounted elsewhere.
    same = not shared.exists() or shared == Path(os.path.realpath(_shared_folder(tracked.top)))
    return same and tracked.any_below(max(root, tracked.top))


def _shared_folder(top: Path) -> Path:
    """In a worktree or a submodule, .git is a file that points elsewhere."""
    is_link = (top / ".git").is_file()
    return top / (ask_git(top, "rev-parse", "--git-common-dir") if is_link else ".git")


def _prefix(folder: Path) -> str:
    return folder.as_posix().removesuffix("/") + "/"


def is_tracked(top: Path, *paths: Path) -> bool:
    """Whether the repository at `top`, whoever owns it, tracks a file at or below these paths."""
    options = ["-c", "safe.directory=*", "--literal-pathspecs"]
    inside = [str(path) for path in paths if path.is_relative_to(top)]
    return bool(ask_git(top, *options, "ls-files", "--", *inside))


def ask_git(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing where it is not installed."""
    # The repository's own settings could name any program as its file monitor.
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=", *arguments]
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError:
        return ""
    return os.fsdecode(result.stdout).removesuffix("\n")
