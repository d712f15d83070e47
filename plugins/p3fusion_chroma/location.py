"""From a folder or a URL to the index that it names."""

import re
from pathlib import Path
from typing import Unpack

from p3fusion.embedding.cache import cache_dir, digest
from p3fusion.embedding.options import Location, ModelKeywords, ModelOptions
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.index import CodeIndex
from p3fusion.index.storage.directory import IN_TREE, IndexDirectory
from p3fusion.index.storage.store import VectorStore
from p3fusion_chroma.dotenv_files import survive_dotenv_files
from p3fusion_chroma.embedded import EmbeddedStore
from p3fusion_chroma.server import Server, ServerStore

DEFAULT_COLLECTION = "code"
_CHROMA = "chroma"
_IN_DB = "p3fusion-index"
# Chroma's own rule, with room for our suffixes in a file name.
_NAME = re.compile(r"(?!.*\.\.)[A-Za-z0-9][A-Za-z0-9._-]{1,98}[A-Za-z0-9]")
_WORKTREE = re.compile(rb"/worktrees/[^/]+$")


def open_index(
    location: Location = ".",
    *,
    db: Location | None = None,
    collection: str = DEFAULT_COLLECTION,
    pair: Location | None = None,
    settings: Settings | None = None,
    **options: Unpack[ModelKeywords],
) -> CodeIndex:
    """The index of a folder, or the one in a Chroma folder or on a Chroma server.

    Nothing is created before the first ingest.

    Args:
        location: a folder of source, whose index is the nearest `.p3fusion` at or above it;
            or a Chroma folder that holds an index; or a server's URL.
        db: the Chroma folder or server to use for `location` instead of `.p3fusion`.
        collection: the collection's name.
        pair, options: as for `P3Embedder`. An existing index needs none.
        settings: an embedder's settings, in place of a pair or models.
    """
    survive_dotenv_files()
    if not _NAME.fullmatch(collection):
        raise P3Error(
            f'"{collection}" cannot name a collection. Use 3 to 100 letters, digits and . _ -, '
            "with a letter or digit at each end."
        )
    asked = settings.as_options(pair, **options) if settings else ModelOptions(pair=pair, **options)
    tree = None if is_url(location) or _is_db(Path(location)) else Path(location).resolve()
    if db is None:
        db = location if tree is None else _nearest_home(tree)
    store: VectorStore
    if is_url(db):
        server = Server.at(str(db))
        folder = cache_dir().resolve() / "servers" / digest(str(server))
        store = ServerStore(IndexDirectory(folder, collection, str(server), None), server)
    else:
        folder, chroma = _folders(Path(db).expanduser().resolve())
        address = str(folder if chroma.parent == folder else chroma)
        store = EmbeddedStore(IndexDirectory(folder, collection, address, chroma), chroma)
    return CodeIndex(store, asked.pinned(), tree)


def is_url(location: Location) -> bool:
    """A bare `host:port` counts, so that it is refused rather than made a folder."""
    return "://" in str(location) or bool(re.fullmatch(r"[\w.-]{2,}:\d+", str(location)))


def _is_db(folder: Path) -> bool:
    return IN_TREE in (folder.name, folder.parent.name) or (folder / _IN_DB).is_dir()


def _nearest_home(tree: Path) -> Path:
    for folder in (tree, *tree.parents):
        if (folder / IN_TREE).is_dir():
            return folder / IN_TREE
        # The index above a worktree holds another branch of the same code.
        if (folder / ".git").is_file() and _WORKTREE.search((folder / ".git").read_bytes()):
            break
    return tree / IN_TREE


def _folders(db: Path) -> tuple[Path, Path]:
    """The folder for our files, and Chroma's."""
    if db.name == IN_TREE:
        return db, db / _CHROMA
    if db.name == _CHROMA and db.parent.name == IN_TREE:
        return db.parent, db
    return db / _IN_DB, db
