"""Fits the ranking's weights: a softmax over each question's results, aimed at its targets."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from benchmarks.quality.judged import Question
from p3fusion.index import CodeIndex, Mode
from p3fusion.ranking.arrays import Values
from p3fusion.ranking.weights import FITTED, WEIGHTS

CANDIDATES = 100
# Keeps signals that say nearly the same from pulling each other far apart.
RIDGE = 0.05
# Without vectors the same words leave less in doubt, so their scores are read more sharply.
KEYWORD_SHARPNESS = 1.5


@dataclass(frozen=True)
class Example:
    """A question's candidate chunks, in groups that count as one result: a file or a span."""

    signals: Values
    group_sizes: list[int]
    wanted: Values


def example(index: CodeIndex, question: Question, mode: Mode) -> Example | None:
    """None if the weights hardly decide the outcome: no target is found, or a definition leads."""
    by_file = not any(target.lines for target in question.targets)
    groups: dict[Hashable, list[list[float]]] = {}
    for hit in index.search(question.text, CANDIDATES, mode=mode, explain=True):
        points = hit.explanation.signals if hit.explanation else {}
        if "definition" in points:
            return None
        met = (target for target in question.targets if target.is_met_by(hit))
        group: Hashable = next(met, hit.path if by_file else (hit.path, hit.start_line))
        groups.setdefault(group, []).append(
            [points.get(each, 0) / WEIGHTS[each] for each in FITTED]
        )
    gains: dict[Hashable, float] = {target: target.gain for target in question.targets}
    wanted = np.array([gains.get(group, 0.0) for group in groups])
    if not wanted.any():
        return None
    signals = np.vstack(list(groups.values())) * (KEYWORD_SHARPNESS if mode == "keyword" else 1)
    return Example(signals, [len(rows) for rows in groups.values()], wanted / wanted.sum())


def fit(examples: Sequence[Example]) -> dict[str, float]:
    signals = np.vstack([each.signals for each in examples])
    wanted = np.concatenate([each.wanted for each in examples])
    groups = np.cumsum([0, *(size for each in examples for size in each.group_sizes)])[:-1]
    questions = np.cumsum([0, *(len(each.wanted) for each in examples)])[:-1]

    def loss(weights: Values) -> float:
        scores = np.maximum.reduceat(signals @ weights, groups)
        surprise = np.logaddexp.reduceat(scores, questions).sum() - wanted @ scores
        return float(surprise + RIDGE * weights @ weights)

    best = minimize(loss, np.ones(len(FITTED)), bounds=[(0, None)] * len(FITTED))
    return {name: round(float(weight), 1) for name, weight in zip(FITTED, best.x, strict=True)}
