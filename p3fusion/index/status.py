"""What an index holds, and how it differs from its tree."""

from collections.abc import Iterator
from dataclasses import dataclass

from p3fusion.index.ingesting.scanning import Scan
from p3fusion.index.storage.catalog import Catalog
from p3fusion.index.storage.manifest import FORMAT_VERSION
from p3fusion.index.storage.store import VectorStore
from p3fusion.index.storage.sync import StoreSync
from p3fusion.index.tree import Tree
from p3fusion.source import Rules, Skipped, Subtree


@dataclass(frozen=True)
class Status:
    """`stale` lists the files that an ingest would add, change or remove.

    `root` is None where another machine writes the index. `languages` counts chunks. `code_pages`
    has the files whose encoding was guessed. `size_bytes` is the disk used on this machine.
    """

    root: str | None
    db: str
    collection: str
    format: int
    pair: str
    models: tuple[str, ...]
    calibration: str | None
    keyword_only: bool
    rules: Rules
    files: int
    chunks: int
    embedded: int
    languages: dict[str, int]
    stale: list[str]
    skipped: list[Skipped]
    code_pages: dict[str, str]
    size_bytes: int
    problems: list[str]


def status_of(catalog: Catalog, store: VectorStore, tree: Tree | None, *, check: bool) -> Status:
    problems = []
    if check:
        catalog.verify()
        catalog.recovered_settings()
        problems = StoreSync(catalog, store).disagreements()
    elif catalog.stamp and (folder := store.directory.store_folder) and not folder.exists():
        problems.append("the collection is missing")
    if tree and not tree.root.is_dir():
        problems.append(f"the tree {tree.root} is missing")
    manifest, coverage, files = catalog.manifest, catalog.coverage(), catalog.files().values()
    return Status(
        root=str(tree.root) if tree else None,
        db=store.directory.address,
        collection=store.directory.name,
        format=FORMAT_VERSION,
        pair=manifest.settings.label,
        models=tuple(manifest.settings.names),
        calibration=manifest.settings.calibration,
        keyword_only=catalog.is_keyword_only(),
        rules=tree.rules if tree else manifest.rules,
        files=catalog.file_count(),
        chunks=coverage.chunks,
        embedded=coverage.embedded,
        languages=catalog.languages(),
        stale=sorted(stale_files(catalog, tree)),
        skipped=[Skipped(file.path, file.skipped) for file in files if file.skipped],
        code_pages=catalog.code_pages(),
        size_bytes=store.directory.size(),
        problems=problems,
    )


def stale_files(catalog: Catalog, tree: Tree | None, only: Subtree | None = None) -> Iterator[str]:
    """The files whose chunks an ingest would add, change or remove."""
    if tree is None or not tree.root.is_dir():
        return
    scan = Scan(tree, catalog.files(only), only)
    left_out = scan.gone | {found.path for found in scan.touched if isinstance(found, Skipped)}
    edited = {found.path for found in scan.touched} - left_out
    yield from (path for path in left_out if catalog.chunks_at(path))
    yield from (path for path in edited if tree.changed(catalog, path) is not None)
