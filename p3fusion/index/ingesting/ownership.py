"""A collection has one tree and one writer."""

import logging
from pathlib import Path

from p3fusion.errors import P3Error
from p3fusion.index.scope import Scope
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.home import Home
from p3fusion.index.storage.store import VectorStore

log = logging.getLogger(__name__)


def tree_to_ingest(
    path: Path, home: Home, catalog: Catalog, store: VectorStore, *, take_over: bool
) -> Path:
    """The root of the tree that `path` stands for."""
    if catalog.is_blank():
        return path
    tree = home.tree_named(catalog.manifest.root)
    if store.folder is None and catalog.manifest.writer != home.writer:
        owner = f"is written by another machine, from {tree}"
    elif path.is_relative_to(tree):
        return tree
    elif not tree.exists() and _holds_most(path, catalog.paths(Scope())):
        return path
    else:
        owner = f"holds another tree, {tree}"
    if take_over:
        return path
    raise P3Error(
        f"the collection in {store.address} {owner}.\n"
        "Choose another with --collection, or replace what it holds with --take-over."
    )


def refuse_anchored(patterns: list[str], path: Path, root: Path) -> None:
    """In a subfolder, `./private` would silently name another folder than the user means."""
    for pattern in patterns:
        glob = pattern.removeprefix("!").removesuffix("/")
        if "/" in glob and not glob.startswith("**/"):
            raise P3Error(
                f'"{pattern}" could start at {path} or at {root}, whose index holds that folder.\n'
                f"Ingest {root}, with the pattern written from there."
            )


def explain_subfolder(path: Path, root: Path, catalog: Catalog) -> None:
    """If `path` is only a part of the tree, say so. Fail if the tree leaves that part out."""
    if path == root:
        return
    log.info("Updated the index of %s, which holds this folder.", root)
    if not catalog.paths(Scope((path.relative_to(root).as_posix(),))):
        raise P3Error(
            f"the index of {root} has nothing in {path}.\nIf its rules leave the folder out, give "
            f"the folder an index of its own with --db {path / '.p3fusion'}."
        )


def _holds_most(root: Path, paths: list[str]) -> bool:
    return 2 * sum((root / path).exists() for path in paths) > len(paths)
