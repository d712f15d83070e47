"""A collection has one tree and one writer."""

import logging
from pathlib import Path

from p3fusion.errors import P3Error
from p3fusion.index.scope import Scope
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.sharing import Sharing
from p3fusion.index.storage.store import VectorStore
from p3fusion.index.tree import Tree, find_tree, is_moved
from p3fusion.source import Rules

log = logging.getLogger(__name__)


def tree_to_ingest(path: Path, catalog: Catalog, store: VectorStore, *, take_over: bool) -> Tree:
    """The tree that `path` stands for, with the rules that the index has for it."""
    directory = store.directory
    if catalog.is_blank():
        return Tree(path, Rules(), directory.store_folder)
    tree = find_tree(catalog, directory, None)
    if tree.rules != catalog.manifest.rules:
        log.warning("git tracks %s, so the --include that it holds is ignored.", directory.folder)
    if Sharing(store).follows(catalog):
        owner = f"is written by another machine, from {directory.tree_named(catalog.manifest.root)}"
    elif path.is_relative_to(tree.root):
        return tree
    elif not tree.root.exists() and is_moved(catalog, path):
        return Tree(path, tree.rules, tree.store_folder)
    else:
        owner = f"holds another tree, {tree.root}"
    if take_over:
        return Tree(path, tree.rules, tree.store_folder)
    raise P3Error(
        f"the collection in {directory.address} {owner}.\n"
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
    """Say that `path` is only a part of the tree. Fail if the tree leaves that part out."""
    log.info("Updated the index of %s, which holds this folder.", root)
    if not catalog.ids_by_file(Scope((path.relative_to(root).as_posix(),))):
        raise P3Error(
            f"the index of {root} has nothing in {path}.\nIf its rules leave the folder out, give "
            f"the folder an index of its own with --db {path / '.p3fusion'}."
        )
