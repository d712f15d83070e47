"""The passages that hold a question's very text: its message, or what it quotes."""

import re

from p3fusion.ranking.arrays import Integers
from p3fusion.ranking.exact.evidence import Evidence
from p3fusion.ranking.exact.messages import collapsed, find_message
from p3fusion.ranking.library import texts_of
from p3fusion.ranking.matches import Matches
from p3fusion.ranking.question import Question
from p3fusion.ranking.terms import parts

_MAX_QUOTES = 20
# A string of this many characters, found among other text, counts in full.
_TELLING_SIZE = 60
# A quote is what is asked for if it is this share of the question; a smaller one is an aside.
_QUOTED_SHARE = 0.3
# A message with a line of context, such as the command that failed, is still what is asked for.
_MAX_MESSAGE_LINES = 3
# The code that writes a message comes before a comment that quotes it.
_IN_COMMENT = 0.45
_COMMENT = re.compile(r"\s*(?:# |//|/?\*+ |-- )")


def find_texts(matches: Matches, evidence: Evidence, passages: Integers) -> None:
    """Reads these passages, and notes which of them hold the text."""
    if "file" in evidence.signals:
        return  # The file itself is meant, not the strings that name it.
    question = matches.question
    asked = collapsed(question.text)
    quotes = _quotes(question, is_placed=bool(evidence.signals))
    may_be_message = len(question.text.splitlines()) <= _MAX_MESSAGE_LINES
    for passage, text in texts_of(matches.library, passages).items():
        first = int(matches.corpus.rows[passage]["start_line"])
        if question.kind != "name" and (message := find_message(asked, text)):
            line = first + message.row
            if message.whole and may_be_message:
                value = (1 + min(message.size / len(asked), 1)) / 2
                commented = _COMMENT.match(text.split("\n")[message.row])
                evidence.add("message", passage, value * (_IN_COMMENT if commented else 1), line)
            else:
                evidence.add("string", passage, min(message.size / _TELLING_SIZE, 1.0), line)
        for quote, pattern in quotes.items():
            if match := pattern.search(text):
                line = first + text.count("\n", 0, match.start())
                if len(quote) >= _QUOTED_SHARE * len(asked):
                    evidence.add("quote", passage, 1.0, line)
                else:
                    evidence.add("string", passage, min(len(quote) / _TELLING_SIZE, 1.0), line)


def _quotes(question: Question, *, is_placed: bool) -> dict[str, re.Pattern[str]]:
    """A name that is no definition or file, such as a config key, is looked for as written."""
    if question.kind == "name":
        quotes, flags = [] if is_placed else [question.text.strip("\"'`")], re.NOFLAG
    else:
        quotes, flags = question.quotes[:_MAX_QUOTES], re.IGNORECASE
    # A phrase may run on in a comment's next line.
    patterns = (r"\s+(?:[#*/]+\s*)?".join(map(re.escape, quote.split())) for quote in quotes)
    return {
        quote: re.compile(rf"(?<!\w){pattern}(?!\w)", flags)
        for quote, pattern in zip(quotes, patterns, strict=True)
        if len(parts(quote)) > 1
    }
