"""What the exact evidence of one question has found."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from p3fusion.ranking.arrays import Integers


@dataclass
class Evidence:
    """Each signal's value by passage, and the line or the name that it points at in a passage."""

    signals: defaultdict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    lines: dict[int, int] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)

    def add(self, signal: str, passage: int, value: float, line: int | None = None) -> None:
        self.signals[signal][passage] = max(value, self.signals[signal].get(passage, 0.0))
        if line is not None:
            self.lines.setdefault(passage, line)

    @property
    def passages(self) -> Integers:
        return np.array([at for each in self.signals.values() for at in each], np.int64)
