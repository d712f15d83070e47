"""Gathering candidates: the passages that words, vectors or exact evidence speak for."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from p3fusion.ranking.arrays import NONE, Integers, Mask, Values, greatest, scaled, spans
from p3fusion.ranking.exact import (
    Evidence,
    find_definitions,
    find_frames,
    find_named_files,
    find_texts,
)
from p3fusion.ranking.library import Library, Meaning
from p3fusion.ranking.matches import Matches
from p3fusion.ranking.question import Question
from p3fusion.ranking.roles import TEST
from p3fusion.ranking.signals import WordSignals
from p3fusion.ranking.tokens import Kind, defining_loosely

# Candidates by words, by each view's vector, and as the best of their files.
_BY_WORDS = 200
_BY_MEANING = 100
_BY_FILE = 50
# The passages whose text is read for a message or a quote.
_READ = 30
# A test that repeats a message word for word must not outrank the code that writes it.
_QUOTED_ELSEWHERE = 0.4
# The part of `meaning` that goes by a cosine's place among the others, and not by its lead.
_BY_PLACE = 0.7
# In the rough score, a function goes before other lines with the same words.
_FUNCTION_BONUS = 0.1
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Candidates:
    """Passages by their positions in the corpus, and each signal's value for them.

    `closest_phrase` is the greatest share of the question that any has as phrases.
    `chunk_cosines` holds the question's cosine with each of their embedded chunks, by id, and
    `cosines` each passage's best. That is NaN where there is none, and None in keyword mode.
    """

    matches: Matches
    passages: Integers
    signals: dict[str, Values]
    evidence: Evidence
    closest_phrase: float
    chunk_cosines: Mapping[int, float]
    cosines: Values | None


def gather(question: Question, library: Library, meaning: Meaning | None, limit: int) -> Candidates:
    """Enough candidates for `limit` hits, each with all of its signals."""
    matches, evidence = Matches(question, library), Evidence()
    corpus = matches.corpus
    find_definitions(matches, evidence)
    find_frames(matches, evidence)
    named = find_named_files(matches, evidence)
    passages = np.union1d(_by_words(matches, np.add(*named.values()), limit), evidence.passages)
    if meaning:
        nearest = np.fromiter(meaning.nearest(nearest_for(limit)), np.int64)
        passages = np.union1d(passages, corpus.passages_of(nearest))

    by_words = WordSignals(matches, passages)
    signals, phrase = by_words.all(), float(by_words.phrase.max(initial=0))
    signals |= {name: values[corpus.file_of[passages]] for name, values in named.items()}
    verbatim = signals["phrase"] + signals["one line"] + signals["coverage"] + signals["role"] / 10
    verbatim += scaled(by_words.phrase_count)
    find_texts(matches, evidence, passages[greatest(verbatim, _READ)])
    for name, values in evidence.signals.items():
        signals[name] = np.array([values.get(at, 0.0) for at in passages.tolist()])
        if name in ("message", "quote"):
            signals[name] *= np.where(signals["role"] < 0, _QUOTED_ELSEWHERE, 1)
    if not (meaning and len(passages)):
        return Candidates(matches, passages, signals, evidence, phrase, {}, None)

    by_chunk, best = meaning.cosines(set(corpus.chunks_of(passages)[0].tolist())), {}
    for view, cosines in by_chunk.items():
        best[view] = corpus.best_of_chunks(passages, cosines)
        lead = np.nan_to_num(best[view] - np.fmin.reduce(best[view]))
        signals[view] = lead if view == "steering" else _standing(lead)
    # A function's vector says what it does. That of other lines may only share its subject.
    signals["function meaning"] = signals["meaning"] * signals["function"]
    return Candidates(
        matches, passages, signals, evidence, phrase, by_chunk["meaning"], best["meaning"]
    )


def nearest_for(limit: int) -> int:
    """How many of the nearest chunks a search for `limit` hits looks at."""
    return max(_BY_MEANING, 2 * limit)


def _by_words(matches: Matches, named: Values, limit: int) -> Integers:
    """The best passages by a rough score, and the best of each of the best files."""
    corpus, files = matches.corpus, matches.of_files
    if not len(corpus):
        return NONE
    by_path = files["file name"] + files["path"] + named
    of_file = files["file words"] + by_path / 2
    own = matches.words()
    for name in matches.question.identifiers:
        if len(defined := matches.holding(defining_loosely(name))):
            own[defined] += 0.5 / len(defined) ** 0.5
    wanted, best = max(_BY_WORDS, 4 * limit), np.maximum.reduceat(own, corpus.file_starts)
    contenders = _contenders(matches, best + of_file / 2, (best > 0) | (by_path > 0), wanted)
    sizes = corpus.file_sizes[contenders]
    passages = spans(corpus.file_starts[contenders], sizes)
    file_of, is_function = corpus.file_of[passages], corpus.rows["kind"][passages] == Kind.FUNCTION
    rough = own[passages] + (of_file[file_of] + matches.welcome[corpus.roles(passages)]) / 2
    rough += is_function * _FUNCTION_BONUS
    rough[(own[passages] <= 0) & (by_path[file_of] <= 0)] = -np.inf
    starts = np.cumsum(sizes) - sizes
    best_files = greatest(np.maximum.reduceat(rough, starts), max(_BY_FILE, limit))
    firsts = [starts[at] + rough[starts[at] :][: sizes[at]].argmax() for at in best_files]
    # Words alone, so that a message or a key is found in any kind of file.
    wordiest = np.sort(greatest(np.where(best > 0, best, -np.inf), _READ))
    among = spans(corpus.file_starts[wordiest], corpus.file_sizes[wordiest])
    plain = among[greatest(np.where(own[among] > 0, own[among], -np.inf), _READ)]
    return np.union1d(passages[[*greatest(rough, wanted), *firsts]], plain)


def _contenders(matches: Matches, best: Values, found: Mask, wanted: int) -> Integers:
    """The files that can hold one of the `wanted` best passages, given their best before roles."""
    corpus = matches.corpus
    usual = matches.welcome[corpus.paths.roles]
    other = np.where(corpus.holds_tests, matches.welcome[TEST], usual)
    least = np.where(found, best + np.minimum(usual, other) / 2, -np.inf)
    leaders = greatest(least, wanted)
    bar = least[leaders[-1]] - _ROUNDING if len(leaders) == wanted else -np.inf
    return np.flatnonzero(found & (best + np.maximum(usual, other) / 2 + _FUNCTION_BONUS >= bar))


def _standing(leads: Values) -> Values:
    """From 0 to 1. Cosines crowd into a range that differs by model, so only their order counts."""
    ordered = np.sort(leads)[::-1]
    by_place = 1 - np.log(np.searchsorted(-ordered, -leads) + 1) / np.log(_BY_WORDS + _BY_MEANING)
    by_lead = scaled((leads - ordered[:_BY_MEANING][-1]).clip(min=0))
    return np.where(leads > 0, _BY_PLACE * by_place.clip(min=0) + (1 - _BY_PLACE) * by_lead, 0)
