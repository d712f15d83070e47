"""Where a question's words are in a corpus."""

from functools import cache, cached_property

import numpy as np

from p3fusion.ranking.arrays import Integers, Values, scaled
from p3fusion.ranking.library import Library
from p3fusion.ranking.postings import IN_FILE, IN_FILE_NAMES, IN_PASSAGE, Postings, rarity
from p3fusion.ranking.question import Question
from p3fusion.ranking.roles import preferences
from p3fusion.ranking.terms import stem
from p3fusion.ranking.tokens import naming

# The terms of a report that are looked up: the most telling, from anywhere in it.
_MAX_TERMS = 200
# Brings the logarithm of a number of lines or passages to the range of the other signals.
LOG_RANGE = 4
# The code in a report mostly sets the scene.
_FIELDS = {"title": 0.3, "prose": 0.55, "code": 0.15}


class Matches:
    """The postings of a question's terms, and what they make of every passage and file.

    `shares` gives each of `terms` its part of the question's weight; `weights` is the same by term.
    """

    def __init__(self, question: Question, library: Library) -> None:
        self.question = question
        self.library = library
        self.corpus = library.corpus
        self.postings = cache(library.postings)
        self.terms = self._chosen_terms()
        holders = [len(self.postings(term).passages) for term in self.terms]
        rarities = np.array([rarity(count, len(self.corpus)) for count in holders])
        by_field = {}
        for field, weights in question.fields.items():
            weighted = rarities * [weights.get(term, 0.0) for term in self.terms]
            by_field[field] = weighted / (weighted.sum() or 1)
        self._in_title = by_field["title"]
        self.shares: Values = np.average([*by_field.values()], 0, [_FIELDS[at] for at in by_field])
        self.weights = dict(zip(self.terms, self.shares.tolist(), strict=True))

    @cached_property
    def words(self) -> Values:
        """Each passage's BM25 for the whole question."""
        scores = np.zeros(len(self.corpus))
        for term, share in zip(self.terms, self.shares, strict=True):
            found = self.postings(term)
            lengths = self.corpus.relative_lengths[found.passages]
            scores[found.passages] += share * IN_PASSAGE(found.counts, lengths)
        return scaled(scores)

    @cached_property
    def roles(self) -> Values:
        """How welcome each passage's kind of file is."""
        return np.take(preferences(self.question), self.corpus.roles)

    @cached_property
    def in_paths(self) -> dict[str, Values]:
        """For each word of the title, by its term: how closely each file's path holds it."""
        return {stem(part): self.corpus.paths.holding(part) for part in self.question.title_parts}

    @cached_property
    def of_files(self) -> dict[str, Values]:
        """The signals that all passages of a file share."""
        corpus, question = self.corpus, self.question
        lengths = corpus.relative_file_lengths
        words, title_words, names, path = np.zeros((4, len(lengths)))
        for term, share, in_title in zip(self.terms, self.shares, self._in_title, strict=True):
            held = IN_FILE(self._by_file(self.postings(term)), lengths)
            words += share * held
            title_words += in_title * held
            names += share * IN_FILE_NAMES(self._by_file(self.postings(naming(term))), lengths)
            path += in_title * self.in_paths.get(term, 0.0)
        signals = {
            "file words": scaled(words),
            "file symbols": scaled(names),
            "file name": corpus.paths.name_matches(question.title_parts, question.fields["title"]),
            "path": path,
            "depth": -np.log1p(corpus.depths),
            "size": np.log(corpus.file_sizes) / LOG_RANGE,
        }
        return signals | ({"file title": scaled(title_words)} if question.kind == "report" else {})

    def holding(self, token: str) -> Integers:
        return self.postings(token).passages

    def _by_file(self, found: Postings) -> Values:
        return self.corpus.sum_by_file(found.passages, found.counts)

    def _chosen_terms(self) -> list[str]:
        fields = self.question.fields
        title = list(fields["title"])[:_MAX_TERMS]
        weights = {**fields.get("code", {}), **fields.get("prose", {})}
        holders = self.library.frequencies(weights.keys() - title) if weights else {}
        worth = {term: weights[term] * rarity(n, len(self.corpus)) for term, n in holders.items()}
        return [*title, *sorted(worth, key=lambda term: (-worth[term], term))][:_MAX_TERMS]
