"""The vector spaces that are compared: each member, each fusion of the two, and a baseline."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from p3fusion.diagnostics.questions import Place, Question
from p3fusion.diagnostics.scores import RESULTS, Search
from p3fusion.embedding.checkpoints import pin
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.encoders import load_encoder
from p3fusion.embedding.options import Location
from p3fusion.fusion.formulas import RIVALS
from p3fusion.fusion.vectors import Members, Vectors, unit_rows


class Spaces:
    """Making one loads the models, so that a wrong name is reported before any long work."""

    def __init__(self, embedder: P3Embedder, baseline: Location | None = None) -> None:
        embedder.load()
        self._embedder = embedder
        self._baseline = None
        self.models = dict(zip(("first", "second"), embedder.settings.names, strict=True))
        if baseline is not None:
            self._baseline = load_encoder(pin(baseline), embedder.settings.runtime)
            self.models["baseline"] = str(baseline)

    def vectors(
        self, queries: Sequence[str], documents: Sequence[str], members: Members | None = None
    ) -> Iterator[tuple[str, tuple[Vectors, Vectors]]]:
        """Each space's name, and its vectors of the queries and of the documents.

        `members` are the documents' member vectors, if they are at hand.
        """
        embedder = self._embedder
        code = members or embedder.embed_members(documents)
        asked = embedder.embed_members(queries, "query")
        for name, fuse in RIVALS.items():
            yield name, (fuse(*map(unit_rows, asked)), fuse(*map(unit_rows, code)))
        yield "default", (embedder.fuse(*asked), embedder.fuse(*code))
        if embedder.calibration:
            # What the calibration achieves without the cube.
            means = np.add(*embedder.align(*asked)), np.add(*embedder.align(*code))
            yield "calibrated-mean", means
        if alone := self._baseline:
            yield "baseline", (alone.encode(queries, "query"), alone.encode(documents, "document"))

    def searches(
        self,
        questions: Sequence[Question],
        documents: Sequence[str],
        places: Sequence[Place],
        members: Members | None = None,
    ) -> Iterator[tuple[str, Search]]:
        """Exact search by cosine in each space, for these questions. Each document has a place."""
        texts = [question.text for question in questions]
        for name, (asked, code) in self.vectors(texts, documents, members):
            yield name, _cosine_search(dict(zip(texts, asked, strict=True)), code, places)


def _cosine_search(asked: dict[str, Vectors], code: Vectors, places: Sequence[Place]) -> Search:
    code = unit_rows(code)

    @lru_cache(maxsize=1)
    def best_first(text: str) -> NDArray[Any]:
        return np.argsort(-(code @ asked[text]), kind="stable")

    def search(text: str, per_file: bool) -> Sequence[Place]:
        results: dict[object, Place] = {}
        for row in best_first(text):
            results.setdefault(places[row].path if per_file else row, places[row])
            if len(results) == RESULTS:
                break
        return list(results.values())

    return search
