"""Matches the words of a query against the paths of files."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import compress, takewhile

import numpy as np

from p3fusion.ranking.arrays import Integers, Values
from p3fusion.ranking.path_words import PathWords, module_of
from p3fusion.ranking.roles import SOURCE, role_of

# Reading a large tree's paths takes far longer than a search, and few change from one corpus to
# the next. So the latest readings are shared, until this part of a corpus is new to them.
_NEW_SHARE = 1 / 16
_latest: deque[PathWords] = deque(maxlen=4)


class Paths:
    """The paths of a corpus's files."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        known = _words_for(dict.fromkeys(paths))
        new = PathWords(list(dict.fromkeys(path for path in paths if path not in known.numbers)))
        self._words, self._starts = (known, new), (0, len(known.numbers))
        numbers = known.numbers | {path: len(known.numbers) + n for path, n in new.numbers.items()}
        self._numbers = np.fromiter(map(numbers.__getitem__, paths), np.int64, len(paths))

    @cached_property
    def roles(self) -> Integers:
        return np.array([role_of(path) for path in self._paths], np.int64)

    @cached_property
    def depths(self) -> Values:
        """How many folders with source of their own lie above each file's folder.

        Folders that only lead somewhere, as in `src/main/java/org`, say nothing about a file.
        """
        folders = [path.rpartition("/")[0] for path in self._paths]
        with_source = set(compress(folders, (self.roles == SOURCE).tolist()))
        depths = {"": 0}
        for folder in set(folders):
            unknown = []
            while folder not in depths:
                unknown.append(folder)
                folder = folder.rpartition("/")[0]
            for inner in reversed(unknown):
                depths[inner], folder = depths[folder] + (folder in with_source), inner
        return np.array([depths[folder] for folder in folders], dtype=float)

    def ending_in(self, written: str) -> tuple[list[int], int]:
        """The files whose paths share the longest end with a written path, and how many names."""
        names = [name for name in written.lower().replace("\\", "/").split("/") if name != "."]
        shared = {
            file: _shared_end(names, self._paths[file].lower().split("/"))
            for file in self._called(names[-1] if names else "")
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
            called = self._called(names[stop - 1])
            if found := [f for f in called if module_of(self._paths[f])[-stop:] == names[:stop]]:
                return found
        return []

    def name_matches(self, asked: Sequence[str], terms: Collection[str]) -> Values:
        """For each file, the share of its name's words that are like `asked` or among `terms`."""
        return self._by_file(words.name_matches(asked, terms) for words in self._words)

    def holding(self, part: str) -> Values:
        """For each file, how closely a word of its path matches `part`."""
        return self._by_file(words.holding(part) for words in self._words)

    def _by_file(self, values: Iterable[Values]) -> Values:
        return np.concatenate(list(values))[self._numbers]

    def _called(self, name: str) -> list[int]:
        numbers = [
            start + number
            for words, start in zip(self._words, self._starts, strict=True)
            for number in words.called.get(name, ())
        ]
        return np.flatnonzero(np.isin(self._numbers, numbers)).tolist() if numbers else []


@lru_cache(maxsize=8)
def paths_of(paths: tuple[str, ...]) -> Paths:
    """Most edits leave the paths as they were."""
    return Paths(paths)


def _words_for(paths: Collection[str]) -> PathWords:
    for words in reversed(_latest.copy()):
        if len(paths) - sum(map(words.numbers.__contains__, paths)) <= _NEW_SHARE * len(paths):
            return words
    _latest.append(words := PathWords(list(paths)))
    return words


def _shared_end(first: list[str], second: list[str]) -> int:
    pairs = zip(reversed(first), reversed(second), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
