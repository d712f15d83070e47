"""What a file defines, and what a folder holds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from p3fusion.errors import P3Error
from p3fusion.ranking.navigation.files import Document, Files, is_source

# In characters of paths and names: two screens.
FOLDER_BUDGET = 4_000
# What sets a path or a name apart, and counts those that are left out.
_PATH_COST, _NAME_COST = 14, 2
_MOST_PER_FILE = 12


@dataclass(frozen=True)
class Item:
    """A definition, from its doc comment on. `line` has its name, and `depth` others hold it.

    A folder's outline also has the kinds "file", before that file's definitions, and "folder", for
    one that is not listed. `more` counts their unlisted main definitions, or files.
    """

    path: str
    start_line: int = 0
    end_line: int = 0
    line: int = 0
    symbol: str = ""
    name: str = ""
    kind: str = "file"
    signature: str = ""
    depth: int = 0
    cell: int | None = None
    more: int | None = None


class Items(list[Item]):
    """An outline, in order. `omitted` counts the files that no item stands for."""

    def __init__(self, items: Iterable[Item] = (), *, omitted: int = 0) -> None:
        super().__init__(items)
        self.omitted = omitted


def outline(files: Files, path: str, budget: int) -> Items:
    if budget < 1:
        raise P3Error(f"the budget must be at least 1 character, not {budget}.")
    if not (paths := files.paths(path := files.path_of(path))):
        raise P3Error(files.why_absent(path))
    if paths == [path]:
        return Items(_of_file(files, path)[1:])
    listed = _listing("" if path == "." else f"{path}/", paths, budget)
    held = {each: _of_file(files, each) for each in listed if not each.endswith("/")}
    main = {each: _main(items[1:]) for each, items in held.items()}
    chosen = _within(main, budget - _cost(listed))
    items = Items(omitted=len(paths) - sum(map(len, listed.values())))
    for each in sorted(listed, key=lambda each: (not any(map(is_source, listed[each])), each)):
        if each in held:
            items.append(replace(held[each][0], more=len(main[each]) - len(chosen[each])))
            items += sorted(chosen[each], key=lambda item: (item.cell or 0, item.line))
        else:
            items.append(Item(each, kind="folder", more=len(listed[each])))
    return items


def _of_file(files: Files, path: str) -> list[Item]:
    """The file's own item, and then all its definitions."""
    documents = Document.all_in(files, path)
    last = max((each.text.numbers[-1] for each in documents.values()), default=1)
    items = [Item(path, 1, last, 1)]
    for document in documents.values():
        for each in document.definitions:
            depth = 0 if each.parent is None else items[1 + each.parent].depth + 1
            lines = each.start_line, each.end_line, each.name_line
            what = each.symbol, each.name, each.kind, document.signature(each)
            items.append(Item(path, *lines, *what, depth, each.cell))
    return items


def _listing(prefix: str, paths: list[str], budget: int) -> dict[str, list[str]]:
    """Files and closed folders, with the files that each stands for. Source opens first."""

    def urgency(entry: str) -> tuple[bool, int, int]:
        is_other = not any(map(is_source, listed[entry]))
        return is_other, entry.count("/"), -len(listed[entry])

    listed = _children(prefix, paths)
    if _cost(listed) > budget:
        urgent = sorted(listed, key=lambda entry: (not entry.endswith("/"), urgency(entry)))
        return {e: listed[e] for e in urgent if (budget := budget - _cost([e])) >= 0}
    tried: set[str] = set()
    while closed := [entry for entry in listed if entry.endswith("/") and entry not in tried]:
        tried.add(folder := min(closed, key=urgency))
        opened = listed | _children(folder, listed[folder])
        del opened[folder]
        # The rest of the budget is for names.
        if _cost(opened) <= budget // (4 if urgency(folder)[0] else 2):
            listed = opened
    return listed


def _children(prefix: str, paths: list[str]) -> dict[str, list[str]]:
    children = defaultdict(list)
    for path in paths:
        children[prefix + "".join(path.removeprefix(prefix).partition("/")[:2])].append(path)
    return dict(children)


def _cost(paths: Iterable[str]) -> int:
    return sum(len(path) + _PATH_COST for path in paths)


def _main(items: list[Item]) -> list[Item]:
    """Outermost ones and types, or the members of a lone class. Public and long ones first.

    Constants count only in a file that has nothing else.
    """
    named: dict[str, Item] = {}
    for each in items:
        if each.kind != "scope":
            named.setdefault(each.name, each)
    named = {key: each for key, each in named.items() if each.kind != "value"} or named
    top = min((each.depth for each in named.values()), default=0)
    main = [each for each in named.values() if each.depth == top or each.kind == "type"]
    if len(main) == 1 and main[0].kind != "function":
        main = [each for each in named.values() if each.depth <= top + 1]
    return sorted(main, key=lambda d: (d.name[:1] == "_", d.line - d.end_line))


def _within(main: dict[str, list[Item]], room: int) -> dict[str, list[Item]]:
    """Each file's first definition before any file's second. Source has three turns for one."""
    turns = [
        ((turn + 1) * (1 if is_source(path) else 3), item)
        for path, items in main.items()
        for turn, item in enumerate(items[:_MOST_PER_FILE])
    ]
    chosen: dict[str, list[Item]] = {path: [] for path in main}
    for _, item in sorted(turns, key=lambda each: each[0]):
        if (cost := len(item.name) + _NAME_COST) <= room:
            room -= cost
            chosen[item.path].append(item)
    return chosen
