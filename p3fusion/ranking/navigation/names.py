"""From a name, however it is qualified, to its definitions, or to the nearest names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches
from pathlib import PurePosixPath

from p3fusion.errors import P3Error
from p3fusion.ranking.navigation.files import Files, is_source
from p3fusion.source import Definition

Found = tuple[str, Definition]

MAX_NAME_SIZE = 500
_NEAREST = 5
# More than are offered, since some are defined only outside the filters.
_CLOSE_NAMES = 30
_SEPARATOR = re.compile(r"::|->| > |[.#:\\]")
# A heading or a key of some name is rarely meant while code has that name too.
_PRECEDENCE = {"function": 0, "type": 0, "value": 0, "test": 1, "scope": 1, "key": 2, "section": 2}


class UnknownName(P3Error):
    """No indexed file has the name. `nearest` holds those most like it, best first."""

    def __init__(self, problem: str, nearest: Sequence[str] = ()) -> None:
        super().__init__(problem + (f"\nThe nearest are {', '.join(nearest)}." if nearest else ""))
        self.nearest = tuple(nearest)


def read_name(text: str) -> str:
    """A name as it may be pasted, such as `load()`."""
    if len(text) > MAX_NAME_SIZE:
        raise P3Error(f"a name may have up to {MAX_NAME_SIZE} characters, not {len(text):,}.")
    # Undecodable bytes on a command line arrive as surrogates, which SQLite does not accept.
    name = text.encode(errors="replace").decode().strip()
    if not name or "\n" in name:
        raise P3Error("give one name, such as `load` or `Class.method`.")
    return name.removesuffix("()") or name


def definitions_of(files: Files, name: str) -> list[Found]:
    """Source first. A qualifier is an enclosing definition or, failing that, a file or folder."""
    wanted = _parts(name)
    named = list(files.defining({name, *wanted[-1:], name.rpartition(" > ")[2]}))
    found = [(path, d) for path, d in named if _parts(d.symbol)[-len(wanted) :] == wanted]
    found = found or [(path, d) for path, d in named if _lies_in(wanted, path, d)]
    best = min((_PRECEDENCE[each.kind] for _, each in found), default=0)
    found = [(path, each) for path, each in found if _PRECEDENCE[each.kind] == best]
    # A constructor is shown with its class.
    inner = {(path, f"{each.symbol}.{each.name}") for path, each in found if each.kind == "type"}
    return sorted(((path, d) for path, d in found if (path, d.symbol) not in inner), key=_order)


def nearest_symbols(files: Files, name: str) -> list[str]:
    """Those that differ from `name` by a slip, by their style or by their qualifier, or hold it."""
    last = _plain((_parts(name) or [name])[-1])
    spellings = defaultdict(list)
    for each in files.names():
        spellings[_plain(each)].append(each)
    close = get_close_matches(last, spellings, _CLOSE_NAMES, cutoff=0.7)
    close += sorted((each for each in spellings if last in each), key=len)[:_CLOSE_NAMES]

    def distance(found: Found) -> tuple[float, object]:
        written = ".".join(_parts(found[1].symbol)[-len(_parts(name)) :])
        return -SequenceMatcher(None, _plain(name), _plain(written)).ratio(), _order(found)

    found = sorted(files.defining({n for each in close for n in spellings[each]}), key=distance)
    return list(dict.fromkeys(each.symbol for _, each in found))[:_NEAREST]


def _parts(name: str) -> list[str]:
    return list(filter(None, _SEPARATOR.split(name)))


def _plain(name: str) -> str:
    return name.casefold().replace("_", "") or name


def _lies_in(wanted: list[str], path: str, definition: Definition) -> bool:
    file = PurePosixPath(path)
    around = iter([*file.parent.parts, file.stem, *_parts(definition.symbol)])
    return all(part in around for part in wanted)


def _order(found: Found) -> tuple[bool, str, int, int]:
    path, definition = found
    return not is_source(path, definition), path, definition.cell or 0, definition.name_line
