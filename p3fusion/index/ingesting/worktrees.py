"""Taking over what the indexes of a repository's other worktrees have already computed.

Each index gets its own copy, and only for texts that it holds, so nothing outlives the indexes.
"""

import logging
import sqlite3
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

from p3fusion.embedding.options import ModelOptions
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.index.progress import Observer, Progress
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.directory import IN_TREE, IndexDirectory, catalogs_in
from p3fusion.index.storage.vectors import Exported
from p3fusion.source.ignoring import is_tracked, repository_of, worktrees_of

log = logging.getLogger(__name__)

_CHUNKS_PER_COPY = 2_000
# Another index may be damaged, newer, private or just being deleted, and none is needed.
_UNUSABLE = (sqlite3.Error, OSError, P3Error, ValueError)


class Worktrees:
    """The catalogues of the other checkouts of the repository that holds `root`."""

    def __init__(self, root: Path, directory: IndexDirectory) -> None:
        self._root = root
        self._directory = directory

    def inherit(self, options: ModelOptions, catalog: Catalog) -> Settings | None:
        """For a new index, the settings of another that has vectors, if `options` allow them."""
        for path in self._catalogs():
            with suppress(*_UNUSABLE), closing(Catalog(path)) as other:
                if other.vectors.is_empty() or _came_with_a_clone(path):
                    continue
                theirs = other.recovered_settings()
                if Settings.chosen(options, theirs).same_models(theirs):
                    log.info('Using the pair "%s", as %s does.', theirs.label, path.parent)
                    catalog.state.calibration_settled = other.state.calibration_settled
                    return theirs
        return None

    def copy_vectors(
        self, catalog: Catalog, ids: list[int], settings: Settings, observer: Observer
    ) -> bool:
        """Give these chunks the vectors that the others have for their texts. True if any had."""
        paths = self._catalogs()
        left = set(catalog.content_hashes(ids) if paths else ())
        total = len(left)
        for path in paths:
            with closing(_vectors_in(path, sorted(left), settings)) as batches:
                for rows in batches:
                    with catalog.transaction():
                        catalog.vectors.add_exported(rows)
                    left.difference_update(content for content, _, _ in rows)
                    observer(Progress("embedding", total - len(left), total))
            if not left:
                break
        return len(left) < total

    def _catalogs(self) -> list[Path]:
        """In each checkout at this tree's place or above it, and beside ours under `--db`."""
        top = repository_of(self._root)
        if top is None or not (others := [each for each in worktrees_of(top) if each != top]):
            return []
        inner = self._root.relative_to(top)
        folders = [other / up / IN_TREE for other in others for up in (inner, *inner.parents)]
        if self._directory.store_folder and self._directory.folder.name != IN_TREE:
            folders.append(self._directory.folder)
        found = (path for folder in folders for path in catalogs_in(folder))
        return [path for path in found if path != self._directory.catalog]


def _vectors_in(
    path: Path, hashes: list[str], settings: Settings
) -> Generator[list[Exported], None, None]:
    with suppress(*_UNUSABLE), closing(Catalog(path)) as other:
        trusted = False
        for start in range(0, len(hashes), _CHUNKS_PER_COPY):
            if rows := other.vectors.exported(hashes[start : start + _CHUNKS_PER_COPY], settings):
                # git is asked only where it matters.
                if not (trusted := trusted or not _came_with_a_clone(path)):
                    return
                yield rows


def _came_with_a_clone(catalog: Path) -> bool:
    """A branch under review could bring any models and vectors with it."""
    top = repository_of(catalog.parent)
    return top is not None and is_tracked(top, catalog.parent)
