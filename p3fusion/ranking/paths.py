"""Matches the words of a query against the paths of files."""

import posixpath
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile

import numpy as np

from p3fusion.ranking.arrays import Values
from p3fusion.ranking.terms import parts, stem

# Names are often cut short (`config`) or run together (`routergroup`); such a match counts less.
PARTIAL_MATCH = 0.7
SHORTEST_ABBREVIATION = 3
SHORTEST_FRAGMENT = 4

# These files stand for their folder.
_FOLDER_FILES = frozenset({"__init__", "index", "init", "lib", "main", "mod"})


class Paths:
    """The words of each file's name and of its whole path."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._named: defaultdict[str, list[int]] = defaultdict(list)
        self._holding: defaultdict[str, list[int]] = defaultdict(list)
        self._name_lengths = np.ones(len(paths))
        self._paths = paths
        self._called: defaultdict[str, list[int]] = defaultdict(list)
        for file, path in enumerate(paths):
            for called in {posixpath.basename(path).lower(), _module(path)[-1]}:
                self._called[called].append(file)
            bare = posixpath.splitext(path)[0]
            name = set(parts(_name(bare)))
            self._name_lengths[file] = max(len(name), 1)
            for word in name:
                self._named[word].append(file)
            for word in set(parts(bare)):
                self._holding[word].append(file)
        self._words = sorted(self._holding)
        self._by_stem: dict[str, list[str]] = {}
        for word in self._words:
            self._by_stem.setdefault(stem(word), []).append(word)
        self._reversed_stems = sorted(root[::-1] for root in self._by_stem)

    def ending_in(self, written: str) -> tuple[list[int], int]:
        """The files whose paths share the longest end with a written path, and how many names."""
        names = [name for name in written.lower().replace("\\", "/").split("/") if name != "."]
        shared = {
            file: _shared_end(names, self._paths[file].lower().split("/"))
            for file in self._called.get(names[-1] if names else "", ())
        }
        most = max(shared.values(), default=0)
        best = [file for file, count in shared.items() if count == most > 0]
        # `api/util.py` means that very path before it means `old/api/util.py`.
        whole = [file for file in best if len(names) > 1 and self._paths[file].count("/") < most]
        return whole or best, most

    def modules_in(self, dotted: str) -> list[int]:
        """The files that the start of a name such as `db.models.Query` imports."""
        names = dotted.lower().split(".")
        for stop in range(len(names), 1, -1):
            called = self._called.get(names[stop - 1], ())
            if found := [f for f in called if _module(self._paths[f])[-stop:] == names[:stop]]:
                return found
        return []

    def name_matches(self, asked: Sequence[str], terms: Iterable[str]) -> Values:
        """For each file, the share of its name's words that are like `asked` or among `terms`."""
        likeness = dict(
            sorted((pair for part in asked for pair in self._like(part)), key=lambda pair: pair[1])
        )
        # "Thread pool" may be `threadpool`.
        compounds = (stem(left + right) for left, right in pairwise(asked))
        for root in (*terms, *compounds):
            likeness.update(dict.fromkeys(self._by_stem.get(root, ()), 1.0))
        matched = np.zeros_like(self._name_lengths)
        for word, value in likeness.items():
            matched[self._named.get(word, [])] += value
        return matched / self._name_lengths

    def holding(self, part: str) -> Values:
        """For each file, how closely a word of its path matches `part`."""
        matched = np.zeros_like(self._name_lengths)
        for word, value in self._like(part):
            files = self._holding[word]
            matched[files] = np.maximum(matched[files], value)
        return matched

    def _like(self, part: str) -> Iterator[tuple[str, float]]:
        root = stem(part)
        starts = (part[:size] for size in range(SHORTEST_ABBREVIATION, len(part) + 1))
        partial = [word for word in starts if word in self._holding]
        if len(root) >= SHORTEST_FRAGMENT:
            partial += _starting(self._words, root)
            for ending in _starting(self._reversed_stems, root[::-1]):
                partial += self._by_stem[ending[::-1]]
        exact = dict.fromkeys(self._by_stem.get(root, ()), 1.0)
        return iter((dict.fromkeys(partial, PARTIAL_MATCH) | exact).items())


def _starting(ordered: list[str], start: str) -> list[str]:
    return ordered[bisect_left(ordered, start) : bisect_left(ordered, f"{start}\U0010ffff")]


def _name(bare_path: str) -> str:
    folder, name = posixpath.split(bare_path)
    return posixpath.basename(folder) if folder and name in _FOLDER_FILES else name


def _module(path: str) -> list[str]:
    *folders, name = posixpath.splitext(path.lower())[0].split("/")
    return folders if folders and name in _FOLDER_FILES else [*folders, name]


def _shared_end(first: list[str], second: list[str]) -> int:
    pairs = zip(reversed(first), reversed(second), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
