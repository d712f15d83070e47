"""The words in files' paths."""

import posixpath
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np

from p3fusion.ranking.arrays import Values
from p3fusion.ranking.terms import parts, stem

# Names are often cut short (`config`) or run together (`routergroup`); such a match counts less.
PARTIAL_MATCH = 0.7
SHORTEST_ABBREVIATION = 3
SHORTEST_FRAGMENT = 4

# These files stand for their folder.
_FOLDER_FILES = frozenset({"__init__", "index", "init", "lib", "main", "mod"})


class PathWords:
    """The words of each file's name and of its whole path. The paths are distinct.

    `called` gives the paths' `numbers` by their file's name and by their module's, in lower case.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self.numbers = {path: number for number, path in enumerate(paths)}
        self.called: defaultdict[str, list[int]] = defaultdict(list)
        # NumPy takes these as indices with no conversion.
        self._named: defaultdict[str, array[int]] = defaultdict(partial(array, "q"))
        self._holding: defaultdict[str, array[int]] = defaultdict(partial(array, "q"))
        words_in, name_lengths = cache(lambda text: frozenset(parts(text))), []
        for number, path in enumerate(paths):
            folder, _, file = path.rpartition("/")
            bare = posixpath.splitext(file)[0]
            parent = folder.rpartition("/")[2]
            module = parent if "/" in path and bare.lower() in _FOLDER_FILES else bare
            for called in {file.lower(), module.lower()}:
                self.called[called].append(number)
            name = words_in(parent if folder and bare in _FOLDER_FILES else bare)
            name_lengths.append(len(name) or 1)
            for word in name:
                self._named[word].append(number)
            for word in words_in(folder) | words_in(bare):
                self._holding[word].append(number)
        self._name_lengths = np.array(name_lengths, float)
        self._words = sorted(self._holding)
        self._by_stem: dict[str, list[str]] = {}
        for word in self._words:
            self._by_stem.setdefault(stem(word), []).append(word)
        self._reversed_stems = sorted(root[::-1] for root in self._by_stem)

    def name_matches(self, asked: Sequence[str], terms: Iterable[str]) -> Values:
        """For each path, the share of its name's words that are like `asked` or among `terms`."""
        alike = (pair for part in asked for pair in self._like(part).items())
        likeness = dict(sorted(alike, key=lambda pair: pair[1]))
        # "Thread pool" may be `threadpool`.
        compounds = (stem(left + right) for left, right in pairwise(asked))
        for root in (*terms, *compounds):
            likeness.update(dict.fromkeys(self._by_stem.get(root, ()), 1.0))
        matched = np.zeros(len(self.numbers))
        for word, value in likeness.items():
            if word in self._named:
                matched[self._named[word]] += value
        matched /= self._name_lengths
        return matched

    def holding(self, part: str) -> Values:
        """For each path, how closely one of its words matches `part`."""
        matched = np.zeros(len(self.numbers))
        for word, value in sorted(self._like(part).items(), key=lambda pair: pair[1]):
            matched[self._holding[word]] = value
        return matched

    def _like(self, part: str) -> dict[str, float]:
        root = stem(part)
        starts = (part[:size] for size in range(SHORTEST_ABBREVIATION, len(part) + 1))
        partly = [word for word in starts if word in self._holding]
        if len(root) >= SHORTEST_FRAGMENT:
            partly += _starting(self._words, root)
            for ending in _starting(self._reversed_stems, root[::-1]):
                partly += self._by_stem[ending[::-1]]
        return dict.fromkeys(partly, PARTIAL_MATCH) | dict.fromkeys(
            self._by_stem.get(root, ()), 1.0
        )


def module_of(path: str) -> list[str]:
    *folders, name = posixpath.splitext(path.lower())[0].split("/")
    return folders if folders and name in _FOLDER_FILES else [*folders, name]


def _starting(ordered: list[str], start: str) -> list[str]:
    return ordered[bisect_left(ordered, start) : bisect_left(ordered, f"{start}\U0010ffff")]
