"""The definition of the one name that was asked for."""

import string
from collections.abc import Iterator

import numpy as np

from p3fusion.ranking.arrays import Integers
from p3fusion.ranking.exact.evidence import Evidence
from p3fusion.ranking.matches import Matches
from p3fusion.ranking.terms import parts, terms, words
from p3fusion.ranking.tokens import LOOSE_MARK, defining, defining_loosely, owning

# Shorter names have too many neighbours for a typo to be guessed.
_MIN_TYPO_LENGTH = 4
_MAX_TYPO_LENGTH = 60


def find_definitions(matches: Matches, evidence: Evidence) -> None:
    """If the question is one name: what defines it, or else the name that it is a typo of."""
    text = matches.question.text
    if matches.question.kind != "name" or not (written := words(text)):
        return
    *owners, name = written
    signal, found = "definition", matches.holding(defining(text))
    if not len(found):
        found = _owned(matches, matches.holding(defining(name)), owners)
    if not len(found) and (spelling := _intended(matches, name)):
        signal, name = "typo", spelling
        found = _owned(matches, matches.holding(LOOSE_MARK + spelling), owners)
    for passage in found.tolist():
        evidence.add(signal, passage, 1.0)
    # The same name in another style earns no more than a mention, but is shown alike.
    for passage in (*found.tolist(), *matches.holding(defining_loosely(name)).tolist()):
        evidence.names[passage] = name


def _owned(matches: Matches, passages: Integers, owners: list[str]) -> Integers:
    """Those in a class or a module that has the last owner's name."""
    corpus, owner = matches.corpus, "".join(owners[-1:])
    in_symbol = [np.isin(passages, matches.holding(owning(term))) for term in terms(owner)]
    in_path = [corpus.paths.holding(part)[corpus.file_of[passages]] == 1 for part in parts(owner)]
    return passages[np.all(in_symbol, axis=0) | np.all(in_path, axis=0)] if in_path else passages


def _intended(matches: Matches, name: str) -> str | None:
    """The defined name, in lower case, that is one slip away from a word that occurs nowhere."""
    bare = "".join(parts(name))
    if not _MIN_TYPO_LENGTH <= len(bare) <= _MAX_TYPO_LENGTH:
        return None
    if len(matches.holding(defining_loosely(name))):
        return None
    spellings = {LOOSE_MARK + each for each in _one_edit_from(bare)}
    known = (
        token for token in matches.library.frequencies(spellings) if len(matches.holding(token))
    )
    defined = [token.removeprefix(LOOSE_MARK) for token in known]
    term = terms(name)[-1]
    if len(matches.holding(term)):
        # The word is in the code, unless only its stem is, as that of the name.
        defined = [each for each in defined if terms(each) == [term]]
    # A missing letter is a likelier slip than a stray one.
    return max(defined, key=lambda each: (len(each), each), default=None)


def _one_edit_from(word: str) -> Iterator[str]:
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        yield from (head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:])
        for letter in string.ascii_lowercase + string.digits:
            yield from (head + letter + tail, head + letter + tail[1:])
