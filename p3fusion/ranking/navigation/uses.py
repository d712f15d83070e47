"""Every line that has a name as a whole word, most telling first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import regex

from p3fusion.ranking.excerpts import Text
from p3fusion.ranking.navigation.files import Document, Files, is_source
from p3fusion.ranking.navigation.names import UnknownName, definitions_of, nearest_symbols
from p3fusion.source.mentions import Mention, kinds_of

# In the order in which they are listed.
CODE_KINDS = ("call", "reference", "definition")
KINDS = (*CODE_KINDS, "import", "string", "comment", "text")

_NOT_CODE = ("markdown", "rst", "json", "toml", "xml", "yaml")
# About a second of parsing. A name in more text than this is judged by its lines in the rest.
_PARSED_SIZE = 3_000_000
_MOST_PER_LINE = 8


@dataclass(frozen=True)
class Use:
    """A `line` that has the name at `column`, both from 1. `text` is that whole line.

    `symbol`, `start_line` and `end_line` are those of the innermost definition that holds it, with
    its doc comment; outside any, they are empty and the line itself. `kind` is one of `KINDS`.
    """

    path: str
    line: int
    column: int
    text: str
    kind: str
    symbol: str
    start_line: int
    end_line: int
    in_source: bool
    cell: int | None = None


class Uses(list[Use]):
    """`name` is what was looked for: of `Class.method`, only `method`, whatever its class."""

    def __init__(self, uses: Iterable[Use], name: str) -> None:
        super().__init__(uses)
        self.name = name


def find_uses(files: Files, word: str) -> Uses:
    # Chinese and Japanese comments put no space around a Latin name.
    letter = r"[\p{Cased}\d_]" if word.isascii() else r"[\p{L}\d_]"
    pattern = regex.compile(rf"(?<!{letter}){regex.escape(word)}(?!{letter})")
    # A long line is stored in pieces, which are cut at spaces and commas.
    longest = max(regex.split(r"[ ,]", word), key=len)
    found: list[Use] = []
    room = _PARSED_SIZE
    for path in sorted(files.holding(longest), key=lambda path: (not is_source(path), path)):
        for document in Document.all_in(files, path).values():
            if mentions := list(_mentions(document.text, word, pattern)):
                found += _uses(document, word, mentions, parse=room > 0)
                room -= sum(map(len, document.text.lines))
    if not found:
        raise UnknownName(f"no indexed line has the name {word}.", nearest_symbols(files, word))
    return Uses(sorted(found, key=_order), word)


def unqualified(files: Files, name: str) -> str:
    """Callers do not spell out a method's class. Any other dotted name is taken as it is."""
    defined = definitions_of(files, name)
    code = (each.name for _, each in defined if each.kind in ("function", "type", "value"))
    return next((each for each in code if each and name.endswith(each)), name)


def _mentions(text: Text, word: str, pattern: regex.Pattern[str]) -> Iterator[Mention]:
    for row, line in enumerate(text.lines):
        if word in line:
            matches = islice(pattern.finditer(line), _MOST_PER_LINE)
            yield from (Mention(row, *match.span()) for match in matches)


def _uses(document: Document, word: str, mentions: list[Mention], *, parse: bool) -> Iterable[Use]:
    """One for each line, of the most telling kind that the name has there."""
    text, holders = document.text, document.holders()
    if text.language in _NOT_CODE or (text.language == "text" and not is_source(text.path)):
        kinds, defining = ["text"] * len(mentions), set()
    else:
        kinds = kinds_of(mentions, text.lines, text.language, parse=parse)
        defining = {
            d.name_line for d in document.definitions if d.name == word and d.kind != "test"
        }
    uses: dict[int, Use] = {}
    for mention, kind in sorted(zip(mentions, kinds, strict=True), key=lambda m: KINDS.index(m[1])):
        line = text.first + mention.row
        holder = holders.get(line)
        around = (holder.symbol, holder.start_line, holder.end_line) if holder else ("", line, line)
        place = text.path, line, mention.start + 1, text.line(line)
        kind = "definition" if line in defining else kind
        uses.setdefault(line, Use(*place, kind, *around, is_source(text.path, holder), text.cell))
    return uses.values()


def _order(use: Use) -> tuple[bool, bool, int, str, int, int]:
    group = use.kind not in CODE_KINDS, not use.in_source, KINDS.index(use.kind)
    return *group, use.path, use.cell or 0, use.line
