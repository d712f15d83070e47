"""Folders with judged questions, and NDCG@10 for whatever searches them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Protocol

import numpy as np

from p3fusion.fusion.metrics import DEPTH, discounted, paired_difference
from p3fusion.index import CodeIndex
from p3fusion.source import Rules, SourceFile, walk
from p3fusion.training.commit_pairs import mine_commits
from p3fusion_chroma import open_index

# So that a long history does not outweigh the others.
COMMITS = 80


class Place(Protocol):
    """A result: lines of a file, whose path is relative to the searched folder."""

    @property
    def path(self) -> str: ...
    @property
    def start_line(self) -> int: ...
    @property
    def end_line(self) -> int: ...


Search = Callable[[str], Sequence[Place]]


@dataclass(frozen=True)
class Target:
    """A file that answers a question, or the first and last of its lines that do."""

    path: str
    lines: tuple[int, int] | None = None
    gain: float = 1.0

    def is_met_by(self, place: Place) -> bool:
        first, last = self.lines or (place.start_line, place.end_line)
        return place.path == self.path and place.start_line <= last and first <= place.end_line


@dataclass(frozen=True)
class Question:
    text: str
    targets: tuple[Target, ...]
    needs_all: bool = False

    def rank(self, results: Sequence[Place], *, by_file: bool = False) -> float:
        """How many results it takes to meet a target, or all of them; infinite if they do not."""
        targets = [Target(each.path) for each in self.targets] if by_file else self.targets
        ranks = [
            next((n for n, place in enumerate(results, 1) if each.is_met_by(place)), math.inf)
            for each in targets
        ]
        return max(ranks) if self.needs_all else min(ranks)


@dataclass(frozen=True)
class Task:
    """A folder to search, and what to ask of it."""

    name: str
    root: Path
    questions: tuple[Question, ...]

    def open(self, indexes: Path, pair: str) -> CodeIndex:
        return open_index(self.root, db=indexes / self.name, pair=pair)

    def scores(self, search: Search) -> list[float]:
        return [ndcg(search(each.text), each.targets) for each in self.questions]

    def score(self, search: Search) -> float:
        return fmean(self.scores(search))


@cache
def commit_questions(root: Path) -> tuple[Question, ...]:
    """The subjects of commits to a checkout's folder, each answered by the lines that it wrote."""
    paths = [each.path for each in walk(root, Rules()) if isinstance(each, SourceFile)]
    return tuple(
        Question(pair.query, (Target(pair.path, (pair.start_line, pair.end_line)),))
        for pair in mine_commits(root, paths, COMMITS)
    )


def ndcg(results: Sequence[Place], targets: Sequence[Target]) -> float:
    """Each target counts at the first result that meets it; two at one rank count once."""
    gains = [0.0] * DEPTH
    for target in targets:
        met = (rank for rank, place in enumerate(results[:DEPTH]) if target.is_met_by(place))
        if (rank := next(met, None)) is not None:
            gains[rank] = max(gains[rank], target.gain)
    ideal = sorted((target.gain for target in targets), reverse=True)
    return discounted(gains) / discounted(ideal)


def interval(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The mean of the paired differences, with its 95% bootstrap interval."""
    return str(paired_difference(np.subtract(ours, theirs)))
