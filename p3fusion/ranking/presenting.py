"""From ranked passages to hits: whole definitions, named for what matched."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from p3fusion.ranking.exact import Evidence
from p3fusion.ranking.excerpts import Text, best_line, excerpt, lines_of, worth
from p3fusion.ranking.hits import Explanation, Hit
from p3fusion.ranking.library import Library, Meaning, chunks_of
from p3fusion.ranking.scoring import Ranked
from p3fusion.ranking.terms import parts
from p3fusion.source import Chunk, Definition
from p3fusion.source.passages import MAX_WHOLE_LINES, is_read_whole

# What the best cosine adds to a chunk's share of the question, in choosing a long function's part.
_NEAREST_BONUS = 0.15


class Presenter:
    """Makes the hits of one search, given its terms' weights and its chunks' cosines."""

    def __init__(
        self,
        library: Library,
        weights: Mapping[str, float],
        evidence: Evidence,
        cosines: Mapping[int, float],
    ) -> None:
        self._library = library
        self._corpus = library.corpus
        self._definitions = cache(library.definitions)
        self._weights = weights
        self._evidence = evidence
        self._cosines = cosines

    def present(
        self,
        ranked: Iterable[Ranked],
        limit: int,
        meaning: Meaning | None = None,
        *,
        explain: bool = False,
    ) -> list[Hit]:
        """A hit for each passage that is still there, unless an earlier hit shows its best line."""
        hits: list[Hit] = []
        for each in ranked:
            chunks = chunks_of(self._library, np.array([each.passage])).get(each.passage)
            hit = self._hit(each.passage, chunks) if chunks else None
            if chunks and hit and not any(_shows(earlier, hit) for earlier in hits):
                nearest = self._nearest(chunks) if explain else None
                cosines = meaning.similarities(nearest) if meaning and nearest is not None else {}
                explanation = Explanation(each.points, cosines) if explain else None
                hits.append(replace(hit, score=each.score, explanation=explanation))
                if len(hits) == limit:
                    break
        return hits

    def _hit(self, passage: int, chunks: Mapping[int, Chunk]) -> Hit | None:
        row, cell = self._corpus.rows[passage], next(iter(chunks.values())).cell
        lines = range(int(row["start_line"]), int(row["end_line"]) + 1)
        around = {
            at: each
            for at, each in enumerate(self._definitions(self._corpus.path_of(passage)))
            if each.cell == cell and each.start_line <= lines[-1] and lines[0] <= each.end_line
        }
        named = _named(around.values(), lines, self._evidence.names.get(passage))
        subject = named or around.get(int(row["definition"]))
        shown = lines_of(named) if named and is_read_whole(named) else lines
        text = self._text(
            passage, chunks, min(shown[0], subject.name_line) if subject else shown[0], shown[-1]
        )
        if text is None:
            return None
        line = named.name_line if named else self._evidence.lines.get(passage, 0)
        if line not in shown:
            names = {each.name_line for each in around.values()}
            line = best_line(text, self._best_part(lines, chunks), names, self._weights)
        held = [each for each in around.values() if line in lines_of(each)]
        return excerpt(text, shown, line, subject or (held[-1] if held else None), self._weights)

    def _nearest(self, chunks: Iterable[int]) -> int | None:
        embedded = (id_ for id_ in chunks if id_ in self._cosines)
        return max(embedded, key=self._cosines.__getitem__, default=None)

    def _best_part(self, lines: range, chunks: Mapping[int, Chunk]) -> range:
        """All lines of a short passage, and those of a long one's best chunk."""
        if len(lines) <= MAX_WHOLE_LINES:
            return lines
        nearest = self._nearest(chunks)
        merits = {id_: worth(chunk.text, self._weights) for id_, chunk in chunks.items()}
        best = chunks[max(chunks, key=lambda id_: merits[id_] + _NEAREST_BONUS * (id_ == nearest))]
        return range(max(best.start_line, lines[0]), min(best.end_line, lines[-1]) + 1)

    def _text(
        self, passage: int, chunks: Mapping[int, Chunk], first: int, last: int
    ) -> Text | None:
        """The chunks of the passage, and of its neighbours as far as lines `first` and `last`."""
        rows, file = self._corpus.rows, self._corpus.file_of[passage]
        own, start, stop = self._corpus.passages_in(file), passage, passage
        while start > own[0] and first <= rows[start - 1]["end_line"] < rows[start]["start_line"]:
            start -= 1
        while stop < own[-1] and rows[stop]["end_line"] < rows[stop + 1]["start_line"] <= last:
            stop += 1
        # One chunk more, which may hold a closing bracket that is in no passage.
        end = rows[stop]["first_chunk"] + rows[stop]["chunks"] + (last > rows[stop]["end_line"])
        ids = self._corpus.files[file].chunk_ids[rows[start]["first_chunk"] : end].tolist()
        others = [id_ for id_ in ids if id_ not in chunks]
        found = {**chunks, **self._library.chunks(others)} if others else chunks
        whole = all(id_ in found for id_ in ids)
        return (
            Text.of(self._corpus.files[file].path, [found[id_] for id_ in ids]) if whole else None
        )


def _named(around: Iterable[Definition], lines: range, name: str | None) -> Definition | None:
    """The definition in these lines that the question names."""
    if name is None:
        return None
    bare = "".join(parts(name))
    alike: Sequence[Definition] = [
        each
        for each in around
        if each.name_line in lines and "".join(parts(each.name)).endswith(bare)
    ]
    return min(alike, key=lambda each: (each.name != name, len(each.name)), default=None)


def _shows(earlier: Hit, hit: Hit) -> bool:
    in_file = (earlier.path, earlier.cell) == (hit.path, hit.cell)
    return in_file and earlier.start_line <= hit.line <= earlier.end_line
