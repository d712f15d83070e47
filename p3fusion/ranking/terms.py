"""Turns code and queries into the same keyword terms, whatever their spelling style or script."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise

import regex
from Stemmer import Stemmer

# Longer runs are hashes or encoded data, which nobody types.
MAX_WORD_LENGTH = 100

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED_RUN = regex.compile(rf"([{_UNSPACED}]+)")
_WORD = regex.compile(r"\w+")
_PART = regex.compile(
    r"""\p{Lu}{2,}s(?!\p{Ll})         # URLs
      | \p{Lu}+(?!\p{Ll})             # the HTTP of HTTPServer
      | \p{Lu}?[^\W\p{Lu}\d_]+
      | \d+""",
    regex.VERBOSE,
)
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
# The same for plain ASCII, which is nearly all code, and which `re` reads several times faster.
_ASCII_WORD = re.compile(r"\w+", re.ASCII)
_ASCII_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def words(text: str) -> list[str]:
    """The identifiers and words of a text, as written."""
    found: list[str] = (_ASCII_WORD if text.isascii() else _WORD).findall(text)
    return found


def terms(text: str) -> list[str]:
    """`loadFiles` and `load_file` both give `load`, `file` and `loadfil`."""
    return list(chain.from_iterable(map(_word_terms, words(text))))


def parts(text: str) -> list[str]:
    """The plain words inside a text's identifiers, in lower case and in order."""
    return list(chain.from_iterable(map(_split, words(text))))


@lru_cache(maxsize=1 << 15)
def stem(word: str) -> str:
    # A Stemmer must not be shared between threads, and one without a cache costs nothing to make.
    stemmed: str = Stemmer("english", 0).stemWord(word)
    return stemmed


@lru_cache(maxsize=1 << 17)
def _word_terms(word: str) -> tuple[str, ...]:
    pieces = _split(word)
    if len(pieces) > 1 and (word.isascii() or not _UNSPACED_RUN.search(word)):
        pieces += ("".join(pieces),)
    return tuple(map(stem, pieces))


@lru_cache(maxsize=1 << 15)
def _split(word: str) -> tuple[str, ...]:
    if word.isascii():
        return tuple(map(str.lower, _ASCII_PART.findall(word) * (len(word) <= MAX_WORD_LENGTH)))
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", word))
    pieces: list[str] = []
    for run in _UNSPACED_RUN.split(unicodedata.normalize("NFC", bare)):
        if _UNSPACED_RUN.match(run):
            # These scripts do not mark where a word ends, so characters and their pairs stand in.
            pieces += [*run, *map("".join, pairwise(run))]
        elif len(run) <= MAX_WORD_LENGTH:
            pieces += map(str.casefold, _PART.findall(run))
    return tuple(pieces)
