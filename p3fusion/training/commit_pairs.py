"""Mining questions from a repository's history: a commit's subject, and the lines that it wrote."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from p3fusion.errors import P3Error
from p3fusion.ranking.roles import SOURCE, role_of
from p3fusion.source.ignoring import ask_git

# Shorter subjects ("fix bug") identify nothing.
_MIN_WORDS = 5
# Lines further apart are more than one place.
_MAX_SPREAD = 30
_MAX_COMMITS = 20_000
_CHORE = re.compile(
    r"\b(?:typos?|spelling|grammar|lint\w*|clippy|(?:re)?format(?:ting)?|whitespace|style|bump"
    r"|release|version|revert|merge|changelog|copyright|licen[cs]e)\b",
    re.IGNORECASE,
)
_TICKET = re.compile(r"\(?(?:(?:close|fixe|ref)[sd]? |gh-)?#\d+\)?", re.IGNORECASE)
_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+)", re.MULTILINE)


@dataclass(frozen=True)
class CommitPair:
    """A commit's subject, and the first and last of its lines that the file still holds."""

    query: str
    path: str
    start_line: int
    end_line: int


def mine_commits(root: Path, paths: Iterable[str], limit: int | None = None) -> list[CommitPair]:
    """A pair for each commit that changed one source file among `paths`, in one place.

    Paths are relative to `root`, which may be a folder within the repository.
    """
    source = {path for path in paths if role_of(path) == SOURCE}
    subjects: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for commit, subject, changed in _history(root):
        query = " ".join(_TICKET.sub("", subject).split())
        telling = len(query.split()) >= _MIN_WORDS and not _CHORE.search(query)
        if telling and len(touched := [p for p in changed if role_of(p) == SOURCE]) == 1:
            subjects[touched[0]][commit] = query
    pairs: dict[str, CommitPair] = {}
    for path in (path for path in subjects if path in source):
        if limit is not None and len(pairs) >= limit:
            break
        for commit, lines in _surviving_lines(root, path).items():
            if commit in subjects[path] and lines[-1] - lines[0] <= _MAX_SPREAD:
                query = subjects[path][commit]
                pairs.setdefault(query, CommitPair(query, path, lines[0], lines[-1]))
    return list(pairs.values())[:limit]


def _history(root: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Each commit's hash, subject and changed files, the latest first."""
    options = ("--no-merges", "--no-renames", "--no-show-signature", "--relative", "--name-only")
    log = ask_git(root, "log", *options, f"-{_MAX_COMMITS}", "-z", "--format=%x01%H%x00%s")
    if not log:
        raise P3Error(f"cannot read the history of {root} with git. Give a file of questions.")
    for entry in log.split("\x01")[1:]:
        commit, subject, *changed = (*entry.split("\0"), "")
        yield (
            commit,
            subject.encode(errors="replace").decode(),
            [path.lstrip("\n") for path in changed if path.strip()],
        )


def _surviving_lines(root: Path, path: str) -> dict[str, list[int]]:
    lines = defaultdict(list)
    blame = ask_git(root, "blame", "--porcelain", "--no-textconv", "--", path)
    for commit, line in _BLAMED.findall(blame):
        lines[commit].append(int(line))
    return lines
