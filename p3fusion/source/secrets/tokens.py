"""Finding access tokens by their issuer's format, with the rules of Kingfisher."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from p3fusion.source.secrets.values import Place, is_random, is_stand_in

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# A token is at least this long, and random. Most files have no such word, and need no rules.
_WORD = re.compile(r"(?<![\w+-])[\w+-]{20,}+", re.ASCII)
# Kingfisher wants these at an exact length, or beside a second secret.
_LOOSER = re.compile(
    r"(?<![A-Za-z0-9+])(?:A[KS]IA[A-Z2-7]{16}|sk-[\w-]{20,100}T3BlbkFJ[\w-]{20,100}"
    r"|sk-ant-[\w-]{80,200}|xox[bp]-\d{10,14}-[A-Za-z0-9-]{20,100}|hf_[A-Za-z]{34})(?![\w+])"
)
_LOOSER_MARKS = ("AKIA", "ASIA", "sk-", "xox", "hf_")
# These take in the code between two markers, or the rest of a URL. Other finders do their work.
_TOO_WIDE = ("private-key", "generic-credential-uri", "mongodb-connection-string", "secret-yaml")


def tokens(text: str) -> Iterator[Place]:
    words = list(_WORD.finditer(text))
    for word in words:
        if any(mark in word[0] for mark in _LOOSER_MARKS):
            found = _LOOSER.finditer(text, *word.span())
            yield from (token.span() for token in found if not is_stand_in(token[0]))
    if words := [word for word in words if is_random(word[0])]:
        yield from _found_in(text)
        # Many rules want a quote or a space after the token, which a URL or a call does not give.
        alone = "\n".join(word[0] for word in words)
        known = {alone[start:end] for start, end in _found_in(alone)}
        yield from (word.span() for word in words if word[0] in known)


def _found_in(text: str) -> Iterator[Place]:
    # One byte for each character, so that the offsets are the text's.
    for finding in _scanner().scan(text.encode("ascii", "replace")):
        place = finding.location["start_offset"], finding.location["end_offset"]
        too_wide = finding.rule_id.endswith(_TOO_WIDE) and not finding.is_base64_encoded
        if finding.visible and not too_wide and not is_stand_in(finding.secret):
            yield place


@cache
def _scanner() -> Scanner:
    """It only matches text. Asking an issuer about a token is another class of the library."""
    from kingfisher_sdk import Scanner

    return Scanner()
