"""The folders that an MCP server serves. Where there are several, paths begin with their names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from p3fusion.arguments import several
from p3fusion.errors import P3Error
from p3fusion.index import EmptyFilter, Hits, Mode, Repositories, UnknownName
from p3fusion.index.folder import Folder
from p3fusion.index.repositories import names_of
from p3fusion.watching.live import LiveIndex

Patterns = list[str] | str | None


@dataclass(frozen=True)
class Served:
    """`label` is its name with a slash, or empty if it is the only one."""

    live: LiveIndex
    root: Path
    label: str

    @property
    def folder(self) -> Folder:
        return replace(Folder.of(self.root, self.live.index.root), label=self.label)

    def holds(self, path: str) -> bool:
        return f"{path}/".startswith(self.label) or Path(path).is_relative_to(self.root)

    def catch_up(self) -> list[str]:
        return [f"In {self.label}: {it}" if self.label else it for it in self.live.catch_up()]


class Folders:
    def __init__(self, served: Sequence[tuple[LiveIndex, Path]]) -> None:
        labels = [f"{name}/" for name in names_of([root for _, root in served])]
        self.all = [
            Served(*each, label * (len(served) > 1))
            for each, label in zip(served, labels, strict=True)
        ]

    def meant_by(self, path: str | None) -> list[Served]:
        """The one that a path begins with, or else all."""
        return [each for each in self.all if path and each.holds(path)][:1] or self.all

    def holder_of(self, file: str) -> Served:
        served, *others = self.meant_by(file)
        if others:
            labels = ", ".join(each.label for each in self.all)
            raise P3Error(f"{file} names no repository. Begin it with one of {labels}.")
        return served

    def excluded(self, patterns: Patterns, served: Served) -> list[str]:
        """A bare name means every file or folder of that name."""
        own = [each for each in several(patterns) if served in self.meant_by(each)]
        placed = (it for it in own if "/" in it.rstrip("/") or (served.label and served.holds(it)))
        scopes = {each: served.folder.scope(each) for each in placed}
        return [scopes.get(each, each) for each in own]

    def each(self, path: str | None, answer: Callable[[Served], str]) -> str:
        """The answers of those that `path` can mean and that know what is asked for."""
        answers, errors = [], list[P3Error]()
        for served in self.meant_by(path):
            served.live.wait_until_made()
            try:
                answers.append(answer(served))
            except (EmptyFilter, UnknownName) as error:
                errors.append(error)
        if not answers:
            raise errors[0]
        return "\n\n".join(answers)

    def search(
        self, query: str, mode: Mode, path: str | None, exclude: Patterns, **options: Any
    ) -> tuple[Hits, list[str]]:
        """Hits whose paths are as they are shown, and what the answer still lacks."""
        meant = self.meant_by(path)
        notes = [note for served in meant for note in served.catch_up()]
        mode = mode if all(it.live.available_mode(mode) == mode for it in meant) else "keyword"
        by_name = {each.label.rstrip("/") or None: each for each in meant}
        folders = {name: each.folder for name, each in by_name.items()}
        paths = [each.label + each.folder.scope(path) for each in meant]
        excluded = [
            served.label + each if each.startswith("./") else each
            for served in meant
            for each in self.excluded(exclude, served)
        ]
        named = {name: each.live.index for name, each in by_name.items() if name}
        index = Repositories(named) if named else meant[0].live.index
        hits = index.search(query, mode=mode, path=paths, exclude=excluded, **options)
        hits[:] = [
            replace(hit, path=shown)
            for hit in hits
            for shown in folders[hit.repository].from_index([hit.path])
        ]
        return hits, notes
