"""The evidence that words give for each candidate. Each signal is one array."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from p3fusion.ranking.arrays import NONE, Integers, Mask, Values, scaled, spans
from p3fusion.ranking.matches import LOG_RANGE, Matches
from p3fusion.ranking.postings import IN_PASSAGE, OFFSET_BITS
from p3fusion.ranking.roles import NOT_CODE, SOURCE
from p3fusion.ranking.terms import words
from p3fusion.ranking.tokens import Kind, defining_loosely, member_of, naming, owning

# Two terms are a phrase this close together: a filler word or two may stand between them.
_PHRASE_REACH = 3
# About a line of code, in terms.
_LINE_REACH = 10


class WordSignals:
    """Reads one question against some passages, which are given by their positions."""

    def __init__(self, matches: Matches, passages: Integers) -> None:
        self._matches = matches
        self._passages = passages
        self._files = matches.corpus.file_of[passages]
        self._roles = matches.corpus.roles(passages)
        # Each passage's place among these. All others share one more place, which is dropped.
        self._slots = np.full(len(matches.corpus), len(passages), np.min_scalar_type(len(passages)))
        self._slots[passages] = np.arange(len(passages))
        self._places = self._places_of_terms()

    def all(self) -> dict[str, Values]:
        matches, question, shares = self._matches, self._matches.question, self._matches.shares
        rows = matches.corpus.rows[self._passages]
        counts = np.zeros((len(self._places), len(rows)))
        for row, places in zip(counts, self._places.values(), strict=True):
            row[:] = np.bincount(places >> OFFSET_BITS, minlength=len(rows))
        named, owned = self._marked(naming), self._marked(owning)
        # What the path or the class says, it says of all their passages alike.
        around = np.maximum(owned, self._in_paths())
        saturated = IN_PASSAGE(counts, matches.corpus.relative_lengths[self._passages])
        coverage = shares @ np.maximum(counts > 0, around)
        return {
            "words": scaled(shares @ saturated),
            "own words": scaled(shares @ (saturated * (around == 0))),
            "coverage": coverage,
            "phrase": scaled(self.phrase),
            "one line": scaled(self._line()),
            "name": scaled(shares @ named),
            "whole name": (named.sum(axis=0) / np.fmax(rows["name_length"], 1)).clip(max=1)
            * (rows["name_length"] > 0),
            "owner": scaled(shares @ owned),
            "mention": self._mention(defining_loosely, question.identifiers),
            "word mention": self._mention(defining_loosely, words(question.title)),
            "member": self._mention(member_of, question.identifiers),
            "qualified": self._qualified(),
            "role": self._role(matches.welcome[self._roles], coverage),
            "length": np.log(rows["end_line"] - rows["start_line"] + 1) / LOG_RANGE,
            "function": 1.0 * (rows["kind"] == Kind.FUNCTION),
            "type": 1.0 * (rows["kind"] == Kind.TYPE),
            "file mention": self._file_mention(),
            **{name: values[self._files] for name, values in matches.of_files.items()},
        }

    def _role(self, welcome: Values, coverage: Values) -> Values:
        """Documents and data give way to source only as far as it holds a description too."""
        roles = self._roles
        if self._matches.question.kind != "description" or not coverage.any():
            return welcome
        in_source = coverage[roles == SOURCE].max(initial=0) / coverage.max()
        return np.where(np.isin(roles, NOT_CODE) & (welcome < 0), welcome * in_source, welcome)

    def _marked(self, mark: Callable[[str], str]) -> Mask:
        """Whether each passage holds each term, so marked: (terms, passages)."""
        held = np.zeros((len(self._matches.terms), len(self._passages) + 1), bool)
        for row, term in zip(held, self._matches.terms, strict=True):
            row[self._slots[self._matches.holding(mark(term))]] = True
        return held[:, :-1]

    def _in_paths(self) -> Values:
        held = np.zeros((len(self._matches.terms), len(self._passages)))
        for row, term in zip(held, self._matches.terms, strict=True):
            if term in self._matches.in_paths:
                row[:] = self._matches.in_paths[term][self._files]
        return held

    @cached_property
    def phrase(self) -> Values:
        """The share of the question whose neighbouring words are neighbours in the passage too."""
        shares, scores = self._matches.weights, np.zeros(len(self._passages))
        for (left, right), holders in self._phrases.items():
            scores[holders] += (shares[left] + shares[right]) / 2
        return scores

    @property
    def phrase_count(self) -> Values:
        """The same with all words alike: a message's rare words are its values, not its text."""
        holders = np.concatenate([NONE, *self._phrases.values()])
        return np.bincount(holders, minlength=len(self._passages)).astype(float)

    @cached_property
    def _phrases(self) -> dict[tuple[str, str], Integers]:
        found = {}
        for left, right in self._matches.question.neighbours:
            if left in self._places and right in self._places:
                first, second = self._places[left], self._places[right]
                start = second.searchsorted(first, "right")
                stop = second.searchsorted(first + _PHRASE_REACH, "right")
                found[left, right] = _distinct(first[start < stop] >> OFFSET_BITS)
        return found

    def _line(self) -> Values:
        """The greatest share of the question that stands together in each passage."""
        if self._matches.question.kind == "report":
            return np.zeros(len(self._passages))  # It costs the square of the terms.
        starts = np.concatenate([NONE, *self._places.values()])
        held = np.zeros(len(starts))
        for term, own in self._places.items():
            within = np.searchsorted(own, starts) < np.searchsorted(own, starts + _LINE_REACH)
            held += self._matches.weights[term] * within
        scores = np.zeros(len(self._passages))
        np.maximum.at(scores, starts >> OFFSET_BITS, held)
        return scores

    def _places_of_terms(self) -> dict[str, Integers]:
        """A number for each occurrence of each term: its passage's slot, above its offset."""
        places = {}
        for term in self._matches.terms:
            found = self._matches.postings(term)
            slots = self._slots[found.passages]
            (ours,) = (slots < len(self._passages)).nonzero()
            counts = found.counts[ours]
            offsets = found.offsets[spans(found.starts[ours], counts)]
            places[term] = np.sort(
                (slots[ours].astype(np.int64) << OFFSET_BITS).repeat(counts) | offsets
            )
        return places

    def _mention(self, mark: Callable[[str], str], names: Iterable[str]) -> Values:
        """The passages so marked with any of the names, worth less the more files have them."""
        scores = np.zeros(len(self._passages) + 1)
        self._matches.read(tokens := dict.fromkeys(map(mark, names)))
        for token in tokens:
            if len(holders := self._matches.holding(token)):
                scores[self._slots[holders]] += len(self._files_of(holders)) ** -0.5
        return scores[:-1].clip(max=1.0)

    def _file_mention(self) -> Values:
        """How many of the question's identifiers the passage's file defines."""
        scores = np.zeros(len(self._matches.corpus.files))
        for token in dict.fromkeys(map(defining_loosely, self._matches.question.identifiers)):
            if len(files := self._files_of(self._matches.holding(token))):
                scores[files] += 1 / len(files)
        return np.log1p(scores[self._files])

    def _qualified(self) -> Values:
        """1 for the definition of each `Owner.name` that the question writes."""
        scores = np.zeros(len(self._passages) + 1)
        qualified = self._matches.question.qualified
        self._matches.read(member_of(owner) for owner, _ in qualified)
        for owner, name in qualified:
            if len(members := self._matches.holding(member_of(owner))):
                named = self._matches.holding(defining_loosely(name))
                scores[self._slots[np.intersect1d(members, named, assume_unique=True)]] = 1
        return scores[:-1]

    def _files_of(self, passages: Integers) -> Integers:
        return _distinct(np.sort(self._matches.corpus.file_of[passages]))


def _distinct(ascending: Integers) -> Integers:
    """As `np.unique`, which takes several times as long."""
    is_new = np.ones(len(ascending), bool)
    is_new[1:] = ascending[1:] != ascending[:-1]
    return ascending[is_new]
