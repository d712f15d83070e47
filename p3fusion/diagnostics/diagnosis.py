"""Run every diagnostic on an embedder: on each member and on their consensus."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from p3fusion.diagnostics.arithmetic import concept_direction
from p3fusion.diagnostics.concept_files import Concept, load_concepts
from p3fusion.diagnostics.members import MemberStudy, study_members
from p3fusion.diagnostics.overlap import leakage_matrix
from p3fusion.diagnostics.transfer import Transfer, fit_alignment, transfer_test
from p3fusion.diagnostics.verdicts import ConceptScore, Verdict, score_concept
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Members, Vectors, unit_rows

if TYPE_CHECKING:
    from p3fusion.index import CodeIndex

SPACES = ("first", "second", "consensus")
# Enough of the user's chunks for steady averages, and more than a member has dimensions.
CODE_SAMPLE = 1000
# Every other pair helps to align the members, so the transfer is judged on the rest.
_FITTED, _TESTED = slice(0, None, 2), slice(1, None, 2)

PairsBySpace = Mapping[str, tuple[Vectors, Vectors]]


@dataclass(frozen=True)
class ConceptStudy:
    """One concept: its (before, after) vectors and its score in each space, and its transfer."""

    concept: Concept
    vectors: PairsBySpace
    scores: Mapping[str, ConceptScore]
    transfer: Transfer

    @property
    def verdict(self) -> Verdict:
        """The verdict in the space that is searched."""
        return self.scores["consensus"].verdict

    def to_dict(self) -> dict[str, Any]:
        return {
            "origin": self.concept.origin,
            "pairs": len(self.concept.examples),
            "verdict": self.verdict.value,
            **{space: score.to_dict() for space, score in self.scores.items()},
            "transfer_error": {
                kind: float(errors.mean()) for kind, errors in asdict(self.transfer).items()
            },
        }


@dataclass(frozen=True)
class Diagnosis:
    """All that `diagnose` finds. `leakage` holds a matrix for each space, in concept order."""

    pair: str
    models: tuple[str, str]
    concepts: Mapping[str, ConceptStudy]
    leakage: Mapping[str, Vectors]
    members: MemberStudy

    def to_dict(self) -> dict[str, Any]:
        """The figures without the vectors, as `p3fusion diagnose --json` prints them."""
        names = list(self.concepts)
        return {
            "pair": self.pair,
            "models": dict(zip(SPACES, self.models, strict=False)),
            "concepts": {name: study.to_dict() for name, study in self.concepts.items()},
            "leakage": {
                space: {
                    name: dict(zip(names, row, strict=True))
                    for name, row in zip(names, matrix.tolist(), strict=True)
                }
                for space, matrix in self.leakage.items()
            },
            **self.members.to_dict(),
        }


def diagnose(
    embedder: P3Embedder, concepts: Iterable[Concept] | None = None, code: Members | None = None
) -> Diagnosis:
    """Embed each concept's snippets once, and measure everything from those vectors.

    `concepts` defaults to the shipped ones. `code` is the member vectors of real code, as
    `embed_members` or an index gives them: agreement and contributions are then measured on it.
    """
    chosen = list(load_concepts().values() if concepts is None else concepts)
    if not chosen:
        raise P3Error("there is no concept to diagnose.")
    members = embedder.embed_members([text for concept in chosen for text in concept.texts])
    vectors = _by_concept(chosen, (*map(unit_rows, members), embedder.fuse(*members)))
    alignment = _alignment(vectors, code)
    studies = {
        concept.name: _study(concept, own, alignment)
        for concept, own in zip(chosen, vectors, strict=True)
    }
    return Diagnosis(
        embedder.settings.label,
        embedder.settings.names,
        studies,
        {space: _leakage(studies.values(), space) for space in SPACES},
        study_members(embedder, *(code or members), "code" if code else "snippets"),
    )


def diagnose_index(index: "CodeIndex", concepts: Iterable[Concept] | None = None) -> Diagnosis:
    """Diagnose an index's pair, on a sample of its code if any is embedded."""
    sample = min(CODE_SAMPLE, index.coverage().embedded)
    return diagnose(index.embedder, concepts, index.member_vectors(sample) if sample > 1 else None)


def _by_concept(concepts: Sequence[Concept], spaces: Sequence[Vectors]) -> list[PairsBySpace]:
    ends = np.cumsum([len(concept.texts) for concept in concepts]).tolist()
    return [
        {space: concept.split(rows[start:end]) for space, rows in zip(SPACES, spaces, strict=True)}
        for concept, (start, end) in zip(concepts, pairwise([0, *ends]), strict=True)
    ]


def _alignment(vectors: Sequence[PairsBySpace], code: Members | None) -> Vectors:
    def anchors(member: int) -> Vectors:
        snippets = [side[_FITTED] for own in vectors for side in own[SPACES[member]]]
        return np.concatenate([*snippets, unit_rows(code[member])] if code else snippets)

    return fit_alignment(anchors(0), anchors(1))


def _study(concept: Concept, vectors: PairsBySpace, alignment: Vectors) -> ConceptStudy:
    scores = {space: score_concept(concept, *pairs) for space, pairs in vectors.items()}
    transfer = transfer_test(vectors["first"], vectors["second"], alignment)
    return ConceptStudy(concept, vectors, scores, transfer[_TESTED])


def _leakage(studies: Iterable[ConceptStudy], space: str) -> Vectors:
    """Leakage for a step of unit length, which is the cosine between the directions."""
    directions = np.stack([concept_direction(*study.vectors[space]) for study in studies])
    return leakage_matrix(unit_rows(directions))
