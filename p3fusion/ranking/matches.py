"""Where a question's words are in a corpus."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from p3fusion.ranking.arrays import Integers, Values, scaled
from p3fusion.ranking.library import Library
from p3fusion.ranking.postings import (
    IN_FILE,
    IN_FILE_NAMES,
    IN_PASSAGE,
    Postings,
    Saturation,
    rarity,
)
from p3fusion.ranking.question import Question
from p3fusion.ranking.roles import preferences
from p3fusion.ranking.terms import stem
from p3fusion.ranking.tokens import defining_loosely, member_of, naming, owning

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
        self._postings: dict[str, Postings] = {}
        self.terms = self._chosen_terms()
        self.read(mark(term) for mark in (str, naming, owning) for term in self.terms)
        self.read(mark(it) for mark in (defining_loosely, member_of) for it in question.identifiers)
        holders = [len(self.postings(term).passages) for term in self.terms]
        rarities = np.array([rarity(count, len(self.corpus)) for count in holders])
        by_field = {}
        for field, weights in question.fields.items():
            weighted = rarities * [weights.get(term, 0.0) for term in self.terms]
            by_field[field] = weighted / (weighted.sum() or 1)
        self._in_title = by_field["title"]
        self.shares: Values = np.average([*by_field.values()], 0, [_FIELDS[at] for at in by_field])
        self.weights = dict(zip(self.terms, self.shares.tolist(), strict=True))

    def read(self, tokens: Iterable[str]) -> None:
        """Fetch postings that will be asked for, all at once."""
        if new := set(tokens).difference(self._postings):
            self._postings |= self.library.postings(new)

    def postings(self, token: str) -> Postings:
        if token not in self._postings:
            self.read([token])
        return self._postings[token]

    def words(self) -> Values:
        """Each passage's BM25 for the whole question."""
        scores = np.zeros(len(self.corpus))
        for term, share in zip(self.terms, self.shares, strict=True):
            found = self.postings(term)
            lengths = self.corpus.relative_lengths[found.passages]
            np.add.at(scores, found.passages, share * IN_PASSAGE(found.counts, lengths))
        return scaled(scores)

    @cached_property
    def welcome(self) -> Values:
        """How welcome each role is."""
        return np.array(preferences(self.question))

    @cached_property
    def in_paths(self) -> dict[str, Values]:
        """For each word of the title, by its term: how closely each file's path holds it."""
        return {stem(part): self.corpus.paths.holding(part) for part in self.question.title_parts}

    @cached_property
    def of_files(self) -> dict[str, Values]:
        """The signals that all passages of a file share."""
        corpus, question = self.corpus, self.question
        words, title_words, names, path = np.zeros((4, len(corpus.files)))
        for term, share, in_title in zip(self.terms, self.shares, self._in_title, strict=True):
            files, held = self._by_file(term, IN_FILE)
            words[files] += share * held
            if in_title:
                title_words[files] += in_title * held
                path += in_title * self.in_paths.get(term, 0.0)
            files, held = self._by_file(naming(term), IN_FILE_NAMES)
            names[files] += share * held
        signals = {
            "file words": scaled(words),
            "file symbols": scaled(names),
            "file name": corpus.paths.name_matches(question.title_parts, question.fields["title"]),
            "path": path,
            "depth": -np.log1p(corpus.paths.depths),
            "size": np.log(corpus.file_sizes) / LOG_RANGE,
        }
        return signals | ({"file title": scaled(title_words)} if question.kind == "report" else {})

    def holding(self, token: str) -> Integers:
        return self.postings(token).passages

    def _by_file(self, token: str, saturation: Saturation) -> tuple[Integers, Values]:
        """The files that hold the token, and what their counts are worth."""
        found = self.postings(token)
        counts = self.corpus.sum_by_file(found.passages, found.counts)
        (files,) = (counts > 0).nonzero()
        return files, saturation(counts[files], self.corpus.relative_file_lengths[files])

    def _chosen_terms(self) -> list[str]:
        fields = self.question.fields
        title = list(fields["title"])[:_MAX_TERMS]
        weights = {**fields.get("code", {}), **fields.get("prose", {})}
        holders = self.library.frequencies(weights.keys() - title) if weights else {}
        worth = {term: weights[term] * rarity(n, len(self.corpus)) for term, n in holders.items()}
        return [*title, *sorted(worth, key=lambda term: (-worth[term], term))][:_MAX_TERMS]
