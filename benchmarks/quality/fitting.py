"""Fits the ranking's weights: a softmax over each question's candidates, aimed at its targets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.quality.trials import Trial
from p3fusion.ranking.arrays import Integers, Mask, Values
from p3fusion.ranking.doubt import signs_of
from p3fusion.ranking.gathering import Candidates
from p3fusion.ranking.weights import COLUMNS, DOUBT, EXACT, FITTED, PER_FILE, column_for

# Keeps signals that say nearly the same from pulling each other far apart.
RIDGE = 0.001
PER_FILE_RIDGE = 0.01
DOUBT_RIDGE = 0.0002
# Few reports can be embedded. So their words keep close to this share of their weights in keyword
# mode, as they do for tasks, and they are doubted by their words alone.
FEW = ("report", "hybrid")
WORDS_KEPT = 0.7
FEW_RIDGE = 0.1
# The share of well answered questions that may be doubted, with room for other repositories.
DOUBTED = 0.04
# Whether these speak for a passage or against it is for the data to say.
EITHER_SIGN = ("length", "function", "type", "size")
# The sets hold too few questions that name a file, a frame or a string, or that tests answer best.
LEAST = {"role": 7.0, "frame": 2.0, "string": 1.0}
LEAST_IF_TYPED = {"named file": 4.0}
# How much a question of each set counts, where that is not once. These sets are the smaller ones.
SHARES = {"repo-search": 2, "challenge": 5}

Table = dict[str, tuple[float, ...]]


@dataclass(frozen=True)
class Case:
    """A question's candidates in one mode, and the signs of doubt for it and for a stranger's.

    `met` tells which candidates meet each target that any does: (targets, candidates). Where the
    targets are whole files, `files` gives each candidate's, and only a file's best counts.
    """

    set: str
    repository: str
    column: int
    signals: Values
    met: Mask
    gains: Values
    files: Integers | None
    signs: Values | None
    stranger: Values | None
    stranger_column: int

    @classmethod
    def of(cls, trial: Trial, stranger: str | None) -> Iterator[Self]:
        """None where the weights do not decide: no target is found, or exact evidence leads."""
        for mode in (each for each in trial.tree.modes if each != "dense"):
            found = trial.tree.gather(trial.question.text, mode)
            corpus, passages, targets = found.matches.corpus, found.passages, trial.question.targets
            paths, rows = np.array([corpus.path_of(at) for at in passages]), corpus.rows[passages]
            met = np.array([paths == target.path for target in targets])
            for row, target in zip(met, targets, strict=True):
                if target.lines and not trial.by_file:
                    row &= (rows["start_line"] <= target.lines[1]) & (
                        target.lines[0] <= rows["end_line"]
                    )
            gains = np.array([target.gain for target in targets])[met.any(axis=1)]
            if gains.size and not found.signals.keys() & EXACT.keys():
                other = trial.tree.gather(stranger, mode) if stranger else None
                zeros = np.zeros(len(passages))
                yield cls(
                    trial.set,
                    trial.repository,
                    column_for(found.matches.question.kind, mode),
                    np.column_stack([found.signals.get(name, zeros) for name in FITTED]),
                    met[met.any(axis=1)],
                    gains / gains.sum(),
                    corpus.file_of[passages] if trial.by_file else None,
                    _signs(found) if stranger else None,
                    _signs(other) if other else None,
                    column_for(other.matches.question.kind, mode) if other else -1,
                )

    def surprise(self, weights: Values) -> Values:
        """How unlikely the weights make the targets, and then the gradient of that."""
        signals, met, scores = self.signals, self.met, self.signals @ weights
        if self.files is not None:
            order = np.lexsort((-scores, self.files))
            best = order[np.diff(self.files[order], prepend=-1) != 0]
            signals, met, scores = signals[best], met[:, best], scores[best]
        chances = np.exp(scores - scores.max()) + 1e-30
        chances /= chances.sum()
        found = met @ chances
        wanted = (self.gains / found) @ met * chances
        return np.append(-self.gains @ np.log(found), (chances - wanted) @ signals)


def fit_signals(cases: Sequence[Case]) -> Table:
    columns = []
    for column, (kind, mode) in enumerate(COLUMNS):
        least = LEAST | (LEAST_IF_TYPED if kind != "report" else {})
        bounds = [(None if name in EITHER_SIGN else least.get(name, 0), None) for name in FITTED]
        own = [case for case in cases if case.column == column]
        prior, ridge = np.zeros(len(FITTED)), np.full(len(FITTED), RIDGE)
        if (kind, mode) == FEW:
            prior = WORDS_KEPT * columns[-1]
            ridge[["meaning" not in name for name in FITTED]] = FEW_RIDGE
        options = {"jac": True, "bounds": bounds, "options": {"ftol": 1e-6}}
        columns.append(minimize(_signals_loss, prior, (own, prior, ridge), **options).x)
    return _table(FITTED, columns, 1)


def fit_per_file(cases: Sequence[Case], signals: Table) -> Table:
    """What to add to the weights of whole files, where whole files are asked for."""
    columns = []
    free = np.array([name in PER_FILE for name in FITTED])
    for column, weights in enumerate(np.array(list(signals.values())).T):
        own = [case for case in cases if case.column == column and case.files is not None]
        bounds = [(None, None) if f else (w, w) for f, w in zip(free, weights, strict=True)]
        given = own, weights, np.full(len(FITTED), PER_FILE_RIDGE)
        best = (
            minimize(_signals_loss, weights, given, jac=True, bounds=bounds).x if own else weights
        )
        columns.append((best - weights)[free])
    return _table([name for name in FITTED if name in PER_FILE], columns, 1)


def fit_doubt(cases: Sequence[Case], signals: Table) -> Table:
    """Logistic regression of strangers' questions against those answered in the top five."""
    columns = []
    for column, weights in enumerate(np.array(list(signals.values())).T):
        if COLUMNS[column] == FEW:
            columns.append(columns[-1])
            continue
        own = [case for case in cases if case.column == column]
        answered = [c for c in own if c.met[:, np.argsort(-c.signals @ weights)[:5]].any()]
        right = np.array([case.signs for case in answered if case.signs is not None])
        strangers = [case.stranger for case in cases if case.stranger_column == column]
        wrong = np.array([signs for signs in strangers if signs is not None])
        odds = minimize(
            _doubt_loss, np.zeros(len(DOUBT)), (np.vstack([-right, wrong]),), jac=True
        ).x
        odds[list(DOUBT).index("constant")] -= np.quantile(right @ odds, 1 - DOUBTED)
        columns.append(odds)
    return _table(DOUBT, columns, 2)


def _table(names: Iterable[str], columns: list[Values], digits: int) -> Table:
    # Adding zero turns -0.0 into 0.0.
    return dict(zip(names, map(tuple, (np.round(columns, digits).T + 0).tolist()), strict=True))


def _signs(found: Candidates) -> Values | None:
    signs = signs_of(found)
    return np.array([signs.get(name, 0.0) for name in DOUBT]) if signs else None


def _signals_loss(
    weights: Values, cases: Sequence[Case], prior: Values, ridge: Values
) -> tuple[float, Values]:
    shares = [SHARES.get(case.set, 1) for case in cases]
    mean = np.average([case.surprise(weights) for case in cases], axis=0, weights=shares)
    pull = ridge * (weights - prior)
    return mean[0] + pull @ (weights - prior), mean[1:] + 2 * pull


def _doubt_loss(odds: Values, signed: Values) -> tuple[float, Values]:
    margins = signed @ odds
    loss = np.logaddexp(0, -margins).mean() + DOUBT_RIDGE * odds @ odds
    return loss, -expit(-margins) @ signed / len(signed) + 2 * DOUBT_RIDGE * odds
