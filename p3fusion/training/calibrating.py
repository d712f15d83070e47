"""Fits a calibration to a user's code, and keeps it only if it finds that code better."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from p3fusion.embedding import artifacts
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.fusion import consensus
from p3fusion.fusion.calibration import Calibration, fit, member_alone
from p3fusion.fusion.metrics import score_ranking
from p3fusion.fusion.vectors import Members, Vectors, unit_rows
from p3fusion.source.grammars import GRAMMARS
from p3fusion.training.doc_pairs import DocPair, is_reserved, mine_pairs

# With fewer, held-out scores cannot tell one weight from another.
MIN_PAIRS = 100
# More add little, and each must be embedded.
MAX_PAIRS = 1200
_MAX_TEXTS = 5000
_WEAKER = (0, 0.3, 0.5, 0.7)
_WEIGHTS: list[tuple[float, float]] = [
    *((1, w) for w in _WEAKER),
    (1, 1),
    *((w, 1) for w in _WEAKER),
]


class TooLittleData(P3Error):
    pass


@dataclass(frozen=True)
class CalibrationOutcome:
    settings: Settings
    """The settings to go on with: the old ones, unless `applied`."""
    applied: bool
    weights: tuple[float, float]
    """The members' weights in the best calibration found."""
    pairs: int
    ndcg: dict[str, float]
    """Held-out NDCG@10 of first, second, before (the old settings) and fitted."""

    @property
    def summary(self) -> str:
        names, ndcg = self.settings.names, self.ndcg
        figures = (
            f"NDCG@10 on {self.pairs} held-out doc comments: {ndcg['fitted']:.3f} calibrated, "
            f"{ndcg['before']:.3f} before, {ndcg['first']:.3f} for {names[0]} alone, "
            f"{ndcg['second']:.3f} for {names[1]} alone."
        )
        if not self.applied:
            return f"Nothing was changed: a new calibration is not clearly better.\n{figures}"
        weighted = " and ".join(f"{n} at {w:g}" for n, w in zip(names, self.weights, strict=True))
        alone = " No fusion clearly beats that member alone here." if 0 in self.weights else ""
        return f"Applied a calibration that weighs {weighted}.{alone}\n{figures}"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the calibration now in force to a file that `calibration=` takes."""
        if self.settings.calibration is None:
            raise P3Error("there is no calibration to save: the literal formula scored best.")
        Path(path).write_bytes(artifacts.read(self.settings.calibration))


def calibrate(
    embedder: P3Embedder,
    texts: Iterable[str] = (),
    *,
    documents: Members | None = None,
    pairs: Sequence[DocPair] | None = None,
) -> CalibrationOutcome:
    """Fit a calibration to code, given as plain `texts` such as functions or chunks.

    Args:
        documents: the member vectors of the code, in place of embedding `texts`.
        pairs: its doc comments and functions, in place of mining `texts` for them.
    """
    texts = list(texts)
    texts = texts[:: 1 + len(texts) // _MAX_TEXTS]
    pairs = _mine(texts) if pairs is None else pairs
    if len(pairs) < MIN_PAIRS:
        raise TooLittleData(
            f"calibrating needs at least {MIN_PAIRS} functions with a doc comment, and this code "
            f"has {len(pairs)}. Calibrate on a larger codebase, and pass its calibration file."
        )
    pairs = [pair for pair in pairs if not is_reserved(pair.query)]
    trial = _Trial(
        embedder,
        documents or embedder.embed_members(texts),
        embedder.embed_members([pair.query for pair in pairs], "query"),
        embedder.embed_members([pair.code for pair in pairs]),
    )
    return trial.decide()


@dataclass(frozen=True)
class _Trial:
    embedder: P3Embedder
    documents: Members
    comments: Members
    functions: Members

    def decide(self) -> CalibrationOutcome:
        settings, fuse = self.embedder.settings, self.embedder.fuse
        before = _ndcg(fuse(*self.comments), fuse(*self.functions))
        alone = [_ndcg(self.comments[i], self.functions[i]) for i in (0, 1)]
        by_weights = self._held_out()
        weights = max(by_weights, key=lambda each: by_weights[each].mean())
        fitted = by_weights[weights]

        # The literal formula usually loses to the better member, so a tie goes to that member.
        better = int(alone[1].mean() > alone[0].mean())
        falls_back = settings.calibration is None and not leads(before, alone[better])
        chosen = None
        if leads(fitted, alone[better] if falls_back else before):
            chosen = replace(self._fit(slice(None)), weights=np.array(weights))
        elif falls_back:
            chosen = member_alone(settings.members_fingerprint, better, self.comments[0].shape[1])
            weights, fitted = (1 - better, better), alone[better]

        if chosen:
            settings = settings.with_calibration(artifacts.add(chosen.to_bytes()))
        scores = {"first": alone[0], "second": alone[1], "before": before, "fitted": fitted}
        ndcg = {name: float(each.mean()) for name, each in scores.items()}
        return CalibrationOutcome(settings, chosen is not None, weights, len(fitted), ndcg)

    def _held_out(self) -> dict[tuple[float, float], Vectors]:
        """Each comment's score at each weight, under a fit to the other half of the pairs."""
        count = len(self.comments[0])
        scores: dict[tuple[float, float], Vectors] = {each: np.empty(count) for each in _WEIGHTS}
        for half in (0, 1):
            calibration = self._fit(slice(1 - half, None, 2))
            asked = calibration.align(self.comments)
            code = calibration.align(self.functions)
            for (a, b), each in scores.items():
                fused = consensus(a * asked[0], b * asked[1]), consensus(a * code[0], b * code[1])
                each[half::2] = _ndcg(*fused)[half::2]
        return scores

    def _fit(self, rows: slice) -> Calibration:
        comments, functions = ((a[rows], b[rows]) for a, b in (self.comments, self.functions))
        return fit(self.embedder.settings.members_fingerprint, self.documents, comments, functions)


def _ndcg(comments: Vectors, functions: Vectors) -> Vectors:
    """How well each comment finds the function in its own row."""
    cosines = unit_rows(comments) @ unit_rows(functions).T
    return np.array([score_ranking(each, {row: 1})[0] for row, each in enumerate(cosines)])


def leads(scores: Vectors, others: Vectors) -> bool:
    """By a standard error, since the best of several candidates leads by luck too."""
    gaps = scores - others
    return bool(gaps.mean() > gaps.std() / np.sqrt(len(gaps)))


def _mine(texts: Sequence[str]) -> list[DocPair]:
    """Plain texts name no language, so each grammar is tried, the most fruitful so far first."""
    harvest = Counter(dict.fromkeys(GRAMMARS, 0))
    pairs: list[DocPair] = []
    for text in texts:
        for language, _ in harvest.most_common():
            if found := mine_pairs(language, text):
                harvest[language] += 1
                pairs += found
                break
    return pairs[:: 1 + len(pairs) // MAX_PAIRS]
