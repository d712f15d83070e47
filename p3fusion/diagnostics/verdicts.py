"""From a concept's figures to a plain verdict."""

from dataclasses import dataclass
from enum import StrEnum

from p3fusion.diagnostics.arithmetic import analogy_accuracy
from p3fusion.diagnostics.concept_files import Concept
from p3fusion.diagnostics.consistency import Consistency, delta_consistency, shuffled_consistency
from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Vectors

# The consistency is about the share of a pair's squared difference that the direction explains.
# From one half on, adding the direction lands nearer to the target than to the start.
RELIABLE = 0.5
# In benchmarks/quality/steering.py, concepts below this change a search little or not at all.
STEERABLE = 0.2
# Below this, the direction is mostly an accident of which examples were chosen.
WEAK = 0.1


class Verdict(StrEnum):
    """What a concept's direction is good for."""

    RELIABLE = "reliable"
    STEERABLE = "steerable"
    WEAK = "weak"
    UNRELIABLE = "unreliable"

    @property
    def meaning(self) -> str:
        return {
            Verdict.RELIABLE: "one direction explains most of each change, so analogies can work",
            Verdict.STEERABLE: "the direction can tilt a search, but analogies often miss",
            Verdict.WEAK: "the direction is real but faint, so steering may change little",
            Verdict.UNRELIABLE: "the pairs are too few or too unalike, so steering is refused",
        }[self]


@dataclass(frozen=True)
class ConceptScore:
    """How well one concept behaves as a direction in one space."""

    consistency: Consistency
    shuffled: float
    analogy_accuracy: float

    @property
    def verdict(self) -> Verdict:
        mean = self.consistency.mean
        # Two pairs can be dealt in so few ways that the baseline is their own figure, rounded.
        if mean < WEAK or round(mean - self.shuffled, 6) <= 0:
            return Verdict.UNRELIABLE
        if mean < STEERABLE:
            return Verdict.WEAK
        return Verdict.STEERABLE if mean < RELIABLE else Verdict.RELIABLE

    def to_dict(self) -> dict[str, float | str]:
        return {
            "consistency": self.consistency.mean,
            "consistency_std": self.consistency.std,
            "shuffled": self.shuffled,
            "analogy_accuracy": self.analogy_accuracy,
            "verdict": self.verdict.value,
        }


def score_concept(concept: Concept, before: Vectors, after: Vectors) -> ConceptScore:
    """Score a concept from the vectors of its examples."""
    for example, same in zip(concept.examples, (before == after).all(axis=1), strict=True):
        if same:
            raise P3Error(
                f'{concept.origin}, line {example.line}: a model gives "before" and "after" the '
                f'same vector, so this pair of "{concept.name}" has no direction. Remove it.'
            )
    return ConceptScore(
        delta_consistency(before, after),
        shuffled_consistency(before, after),
        analogy_accuracy(before, after),
    )
