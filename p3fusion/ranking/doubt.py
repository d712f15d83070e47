"""Whether any hit is likely to be right. A score cannot tell: it is relative to the others."""

import numpy as np

from p3fusion.ranking.gathering import Candidates
from p3fusion.ranking.postings import rarity
from p3fusion.ranking.roles import UNWANTED
from p3fusion.ranking.weights import DOUBT, EXACT, column_for

# Nothing was fitted on fewer passages, so a smaller tree is judged as one of this size.
_LEAST_SIZE = 100
# Keeps the logarithm of a cosine's distance from 1 finite.
_ROUNDING = 1e-6


def is_doubtful(candidates: Candidates) -> bool:
    if candidates.signals.keys() & EXACT.keys():
        return False
    if (signs := signs_of(candidates)) is None:
        return True
    column = column_for(
        candidates.matches.question.kind, "hybrid" if "distance" in signs else "keyword"
    )
    return sum(DOUBT[name][column] * value for name, value in signs.items()) > 0


def signs_of(candidates: Candidates) -> dict[str, float] | None:
    """What tells an answer from the least bad of wrong ones. None if no word matches at all."""
    matches, signals = candidates.matches, candidates.signals
    size, asked = max(len(matches.corpus), _LEAST_SIZE), matches.question.fields["title"]
    best = {name: float(values.max(initial=0)) for name, values in signals.items()}
    if not (best["coverage"] or best["file name"]):
        return None
    holders = {term: len(matches.holding(term)) for term in matches.terms if term in asked}
    # A word that occurs nowhere would have been the most telling of all.
    weights = np.array([asked[term] * rarity(max(n, 1), size) for term, n in holders.items()])
    known = float(weights @ np.sign(list(holders.values())) / (weights.sum() or 1))
    welcome = signals["role"] > UNWANTED
    signs = {
        "constant": 1.0,
        "size": float(np.log(size)),
        "coverage": known * best["coverage"],
        "matched": float(
            np.log1p(known * weights.sum() * signals["coverage"][welcome].max(initial=0))
        ),
        "phrase": known * candidates.closest_phrase,
        "path": known * best["path"],
        "file name": float(signals["file name"][welcome].max(initial=0)),
        "mention": best["mention"],
        "member": best["member"],
        "file mention": best["file mention"],
    }
    if candidates.cosines is not None and not np.isnan(candidates.cosines).all():
        # Relative to the others, since each model crowds its cosines into a range of its own.
        distances = np.log((1 - candidates.cosines).clip(min=_ROUNDING))
        signs["distance"] = float(np.nanmin(distances) - np.nanmedian(distances))
        signs["agreement"] = float((signals["meaning"] * signals["words"]).max())
    return signs
