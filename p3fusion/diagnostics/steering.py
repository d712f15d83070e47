"""Tilt a search toward some concepts and away from others."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from p3fusion.arguments import several
from p3fusion.diagnostics.arithmetic import concept_direction, steer
from p3fusion.diagnostics.concept_files import Concept, concept_name, load_concepts
from p3fusion.diagnostics.consistency import Consistency
from p3fusion.diagnostics.overlap import orthogonalise
from p3fusion.diagnostics.verdicts import WEAK, ConceptScore, Verdict, score_concept
from p3fusion.embedding.cache import cache_dir, digest, remember
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.fusion.checks import InvalidVectors
from p3fusion.fusion.vectors import Vectors, unit_rows

# The length of each step, in units of the vectors' spread. Chosen with the steering benchmark.
DEFAULT_STRENGTH = 0.5
# By here the query itself hardly counts any more.
MAX_STRENGTH = 10.0


class SteeringRefused(P3Error):
    """Steering that would give arbitrary results."""


@dataclass(frozen=True, eq=False)
class Steering:
    """A change to a search, which has a meaning only under the settings that made it."""

    step: Vectors
    """What is added to the query's vector."""
    offset: Vectors
    """A chunk's vector times this offsets its score, on a scale that is alike for every pair."""
    settings: Settings

    def apply(self, query: Vectors, settings: Settings) -> Vectors:
        """The steered unit vector of a query that was embedded under `settings`."""
        if settings.fingerprint != self.settings.fingerprint:
            raise SteeringRefused(
                f'the direction comes from the pair "{self.settings.label}" (fingerprint '
                f'{self.settings.fingerprint}), but the search uses "{settings.label}" '
                f"({settings.fingerprint}), whose coordinates mean other things. "
                "Call steer_by with the embedder that is searched."
            )
        return unit_rows(steer(query, self.step)).astype(np.float32)


def steer_by(
    embedder: P3Embedder,
    toward: Sequence[str] = (),
    away: Sequence[str] = (),
    strength: float | None = None,
    concept_files: Iterable[Path | str] = (),
) -> Steering:
    """One step of `strength` for each named concept, none of which moves along another.

    A concept's snippets are embedded once for each pair; after that its direction is cached.
    """
    strength = DEFAULT_STRENGTH if strength is None else strength
    if not 0 <= strength <= MAX_STRENGTH:
        raise P3Error(f"the strength must be from 0 to {MAX_STRENGTH:g}, not {strength:g}.")
    signs = _signs(toward, away)
    concepts = _find(signs, load_concepts(concept_files))
    directions = [_direction(embedder, concept) for concept in concepts]
    spread = np.linalg.norm(directions, axis=1).mean()
    try:
        axes = unit_rows(orthogonalise(directions))
    except InvalidVectors as error:
        raise SteeringRefused(f"cannot steer by {' and '.join(signs)}: {error}") from error
    heading = strength * np.array(list(signs.values())) @ axes
    return Steering(heading * spread, heading / spread, embedder.settings)


def _signs(toward: Sequence[str], away: Sequence[str]) -> dict[str, int]:
    wanted, unwanted = (set(map(concept_name, several(names))) for names in (toward, away))
    if both := wanted & unwanted:
        raise P3Error(f'cannot steer both toward and away from "{min(both)}".')
    if not wanted | unwanted:
        raise P3Error("name a concept to steer toward or away from.")
    return dict.fromkeys(sorted(wanted), 1) | dict.fromkeys(sorted(unwanted), -1)


def _find(names: Iterable[str], known: Mapping[str, Concept]) -> list[Concept]:
    try:
        return [known[name] for name in names]
    except KeyError as error:
        raise P3Error(
            f'there is no concept "{error.args[0]}". Use one of {", ".join(known)}, '
            "or give your own with --concepts FILE."
        ) from None


def _direction(embedder: P3Embedder, concept: Concept) -> Vectors:
    """The concept's direction, as long as its snippets are typically far from their mean.

    Some pairs crowd all their vectors together, so a fixed length would not suit them all.
    """
    direction, score = _measure(embedder, concept)
    if score.verdict is Verdict.UNRELIABLE:
        raise SteeringRefused(
            f'"{concept.name}" is too inconsistent to steer by with "{embedder.settings.label}": '
            f"the consistency of its {score.consistency.pairs} pairs is "
            f"{score.consistency.mean:.3f}, and must be at least {WEAK} and above the "
            f"{score.shuffled:.3f} of shuffled pairs. Give more pairs that differ in one thing."
        )
    return direction


def _measure(embedder: P3Embedder, concept: Concept) -> tuple[Vectors, ConceptScore]:
    key = digest([embedder.settings.fingerprint, concept.texts])
    path = cache_dir() / "directions" / f"{key}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(path.read_bytes())
        consistency = Consistency(**kept.pop("consistency"))
        return np.array(kept.pop("direction")), ConceptScore(consistency, **kept)

    vectors = embedder.embed_documents(concept.texts)
    before, after = concept.split(vectors)
    score = score_concept(concept, before, after)
    direction = unit_rows(concept_direction(before, after)) * np.linalg.norm(vectors.std(axis=0))
    remember(path, json.dumps({"direction": direction.tolist(), **asdict(score)}).encode())
    return direction, score
