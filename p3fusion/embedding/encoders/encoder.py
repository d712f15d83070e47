"""One member at work: windows through an engine, then one vector for each text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from p3fusion.embedding.encoders.recipe import Window, Windower
from p3fusion.embedding.pairs import Role
from p3fusion.errors import P3Error
from p3fusion.fusion.formulas import across_layers
from p3fusion.fusion.vectors import Vectors

Engine = Callable[[Sequence[Window]], Vectors]
"""Pools windows, given longest first, at each chosen layer: (windows, layers, width)."""

# Texts tokenised at a time: enough to fill a GPU, and a bound on memory however many come.
_SLICE_TEXTS = 1024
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
        for rows in _slices(texts):
            vectors[rows] = self._pool(texts[rows], role)
        return vectors

    def _pool(self, texts: Sequence[str], role: Role) -> Vectors:
        by_text = [self.windower(text, role) for text in texts]
        windows = [window for each in by_text for window in each]
        # Cores then finish together, and batches need little padding.
        order = sorted(range(len(windows)), key=lambda i: -len(windows[i]))
        pooled = np.empty((len(windows), self.windower.recipe.layers, self.width), np.float32)
        pooled[order] = self.engine([windows[i] for i in order])
        ends = np.cumsum([len(each) for each in by_text])
        return across_layers(np.stack([rows.mean(axis=0) for rows in np.split(pooled, ends[:-1])]))


def _slices(texts: Sequence[str]) -> Iterator[slice]:
    start = characters = 0
    for end, text in enumerate(texts, 1):
        characters += len(text)
        if end in (start + _SLICE_TEXTS, len(texts)) or characters >= _SLICE_CHARACTERS:
            yield slice(start, end)
            start, characters = end, 0
