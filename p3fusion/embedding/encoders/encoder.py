"""One member at work: windows through an engine, then one vector for each text."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from p3fusion.embedding.encoders.recipe import Window, Windower
from p3fusion.embedding.pairs import Role
from p3fusion.errors import P3Error
from p3fusion.fusion.formulas import across_layers
from p3fusion.fusion.vectors import Vectors

Engine = Callable[[Sequence[Window]], Vectors]
"""Pools windows, given longest first, at each chosen layer: (windows, layers, width)."""

# Texts tokenised at a time: enough to fill a GPU, and a bound on memory however many come.
_SLICE_TEXTS = 2048
_SLICE_CHARACTERS = 2_000_000


class DeviceFailed(P3Error):
    """A GPU is absent or full, or cannot run the model."""

    def __init__(self, device: str, cause: str) -> None:
        super().__init__(device, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f'the device "{self.args[0]}" cannot be used: {self.cause}. Use "cpu".'


@dataclass(frozen=True)
class Encoder:
    """A loaded model: its way of reading text, and the engine that runs it."""

    windower: Windower
    engine: Engine

    @property
    def width(self) -> int:
        return self.windower.recipe.width

    def encode(self, texts: Sequence[str], role: Role) -> Vectors:
        vectors = np.empty((len(texts), self.width), dtype=np.float32)
        slices = list(_slices(texts))
        if not slices:
            return vectors
        # The next slice is tokenised while the engine runs this one.
        with ThreadPoolExecutor(1, "p3fusion-tokenise") as ahead:
            by_text = self.windower.of_each(texts[slices[0]], role)
            for rows, following in pairwise(slices):
                coming = ahead.submit(self.windower.of_each, texts[following], role)
                vectors[rows] = self._pool(by_text)
                by_text = coming.result()
        vectors[slices[-1]] = self._pool(by_text)
        return vectors

    def _pool(self, by_text: list[list[Window]]) -> Vectors:
        windows = [window for each in by_text for window in each]
        # Cores then finish together, and batches need little padding.
        order = sorted(range(len(windows)), key=lambda i: -len(windows[i]))
        pooled = np.empty((len(windows), self.windower.recipe.layers, self.width), np.float32)
        pooled[order] = self.engine([windows[i] for i in order])
        counts = np.array([len(each) for each in by_text])
        starts = np.cumsum(counts) - counts
        means = pooled[starts]
        for text in np.flatnonzero(counts > 1):
            means[text] = pooled[starts[text] : starts[text] + counts[text]].mean(axis=0)
        return across_layers(means)


def _slices(texts: Sequence[str]) -> Iterator[slice]:
    start = characters = 0
    for end, text in enumerate(texts, 1):
        characters += len(text)
        if end in (start + _SLICE_TEXTS, len(texts)) or characters >= _SLICE_CHARACTERS:
            yield slice(start, end)
            start, characters = end, 0
