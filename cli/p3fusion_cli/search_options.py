"""The options that `query`, `similar` and `uses` share."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from p3fusion_cli.options import Callback, setting

if TYPE_CHECKING:
    from p3fusion.index import Mode


@dataclass(frozen=True)
class Search:
    """Where and how to look, and how to print what is found."""

    limit: int
    mode: Mode
    paths: tuple[str, ...]
    languages: tuple[str, ...]
    excluded: tuple[str, ...]
    per_file: bool
    style: str

    def arguments(self, root: Path | None) -> dict[str, Any]:
        """For the `search` or `similar` of the index of `root`."""
        within = filters(self.paths, self.languages, self.excluded, root)
        return {"limit": self.limit, "mode": self.mode, "per_file": self.per_file, **within}


format_option = setting(
    "--format",
    "style",
    type=click.Choice(["text", "grep"]),
    default="text",
    help="grep prints one path:line:text for each result.",
)


def filter_options(command: Callback) -> Callback:
    """Adds the options that `command` receives as `paths`, `languages` and `excluded`."""

    @click.option("--path", "paths", multiple=True, metavar="P", help="A file, folder or glob.")
    @click.option("--lang", "languages", multiple=True, metavar="L", help="Such as python or py.")
    @click.option("--exclude", "excluded", multiple=True, metavar="P", help="Leave these out.")
    @functools.wraps(command)
    def with_filters(**options: Any) -> Any:
        return command(**options)

    return with_filters


def filters(
    paths: Iterable[str], languages: Iterable[str], excluded: Iterable[str], root: Path | None
) -> dict[str, Any]:
    """Those options as arguments for the index of `root`."""
    return {
        "path": [in_tree(path, root) for path in paths],
        "language": languages,
        # A bare name means every file or folder of that name, here too.
        "exclude": [in_tree(p, root) if "/" in p.rstrip("/") else p for p in excluded],
    }


def search_options(command: Callback) -> Callback:
    """Adds the options that `command` receives as `search`."""

    @setting("-k", "--limit", metavar="N", default=10, help="How many results.")
    @setting(
        "--mode",
        type=click.Choice(["hybrid", "dense", "keyword"]),
        default="hybrid",
        help="keyword loads no model.",
    )
    @filter_options
    @click.option("--files", "per_file", is_flag=True, help="Only the best result of each file.")
    @format_option
    @functools.wraps(command)
    def with_search(**options: Any) -> Any:
        search = Search(**{field.name: options.pop(field.name) for field in fields(Search)})
        return command(search=search, **options)

    return with_search


def in_tree(path: str, root: Path | None) -> str:
    """A path that makes sense from the working directory is read from there, else from the root."""
    if root and (path.startswith("./") or Path(*Path(path).parts[:1]).exists()):
        here = Path(path).parent.resolve() / Path(path).name
        if (here := Path(os.path.normpath(here))).is_relative_to(root):
            return f"./{here.relative_to(root).as_posix()}"
    return path.replace(os.sep, "/")
