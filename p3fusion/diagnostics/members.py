"""How an embedder's two members relate: their agreement, and their parts in the consensus."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.fusion.agreement import (
    Agreement,
    Contribution,
    agreement,
    chance_agreement,
    contributions,
)
from p3fusion.fusion.vectors import Vectors, unit_rows

# Smaller gains over chance come and go with the sample of texts.
CLEAR_MARGIN = 0.02


@dataclass(frozen=True)
class Stage:
    """The two members' unit vectors at one stage of the fusion, and how far they agree."""

    vectors: tuple[Vectors, Vectors]
    observed: Agreement
    chance: Agreement

    @property
    def verdict(self) -> str:
        beats_chance = self.observed.score > self.chance.score + CLEAR_MARGIN
        return "above chance" if beats_chance else "no better than chance"


@dataclass(frozen=True)
class MemberStudy:
    """The stages are "raw" and, if the pair has a calibration, "calibrated"."""

    source: Literal["code", "snippets"]
    texts: int
    stages: Mapping[str, Stage]
    contributions: tuple[Contribution, Contribution]

    @property
    def description(self) -> str:
        kind = "chunks of your code" if self.source == "code" else "concept snippets"
        return f"{self.texts:,} {kind}"

    def to_dict(self) -> dict[str, Any]:
        first, second = self.contributions
        return {
            "sample": {"source": self.source, "texts": self.texts},
            "agreement": {
                name: {
                    **asdict(stage.observed),
                    "chance": asdict(stage.chance),
                    "verdict": stage.verdict,
                }
                for name, stage in self.stages.items()
            },
            "contribution": {"first": asdict(first), "second": asdict(second)},
        }


def study_members(
    embedder: P3Embedder, first: Vectors, second: Vectors, source: Literal["code", "snippets"]
) -> MemberStudy:
    """Study the member vectors of some texts. `source` says which texts those are."""
    aligned = embedder.align(first, second)
    stages = {"raw": _stage(first, second)}
    if calibration := embedder.calibration:
        # The offset that a calibration gives both members would drown what they say of the text.
        offsets = np.outer(calibration.weights, calibration.offset)
        stages["calibrated"] = _stage(aligned[0] - offsets[0], aligned[1] - offsets[1])
    return MemberStudy(source, len(first), stages, contributions(*aligned))


def _stage(first: Vectors, second: Vectors) -> Stage:
    vectors = unit_rows(first), unit_rows(second)
    return Stage(vectors, agreement(*vectors), chance_agreement(*vectors))
