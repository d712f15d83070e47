"""The folder that holds an index's own files."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from p3fusion.embedding.cache import write_whole
from p3fusion.index.errors import IndexDeleted
from p3fusion.index.storage.locks import Lock

IN_TREE = ".p3fusion"
_CATALOG = ".catalog.sqlite"
_IGNORE_ALL = b"*\n"


class IndexDirectory:
    """The catalogue of the collection `name`, and its writer's lock and identity.

    `address` names the collection's place in messages. `store_folder` is None for a server.
    """

    def __init__(self, folder: Path, name: str, address: str, store_folder: Path | None) -> None:
        self.folder = folder
        self.name = name
        self.address = address
        self.store_folder = store_folder
        self.catalog = folder / f"{name}{_CATALOG}"
        self._writer = folder / f"{name}.writer"
        notice = "Waiting for another ingest to finish."
        self._lock = Lock(folder / f"{name}.writer.lock", notice, patience=0.2)

    @property
    def writer(self) -> str:
        """This machine's name as a writer, if it has one yet. It outlives the catalogue."""
        try:
            return self._writer.read_text(errors="replace")
        except FileNotFoundError:
            return ""

    @contextmanager
    def writing(self, *, quick: bool = False) -> Iterator[None]:
        """Hold the writer's lock. A first write that leaves no catalogue leaves nothing at all."""
        made = [path for path in (self.folder, *self.folder.parents) if not path.exists()]
        with self._lock.held(quick=quick):
            # Under `--db DIR`, Chroma's files lie one folder up.
            ours = made[:2] or [self.folder]
            for folder in ours:
                _keep_private(folder)
            if not self.writer:
                write_whole(self._writer, uuid.uuid4().hex.encode())
            try:
                yield
            finally:
                # So does a write that went on for a moment after its index was deleted.
                if (made or not self.writer) and not self.collections():
                    shutil.rmtree(self.folder, ignore_errors=True)
                    with suppress(OSError):
                        (ours[-1] / ".gitignore").unlink(missing_ok=True)
                        for parent in made[1:]:
                            parent.rmdir()

    def require_present(self) -> None:
        """For a writer, which must not bring back a part of an index that was deleted."""
        if not self.writer:
            raise IndexDeleted

    def collections(self) -> set[str]:
        """The names of all indexes that have a catalogue here."""
        return {file.name.removesuffix(_CATALOG) for file in catalogs_in(self.folder)}

    def delete_catalog(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.catalog}{suffix}").unlink(missing_ok=True)

    def size(self) -> int:
        """The bytes that the index takes on this machine."""
        size = 0
        for path in {*self.folder.rglob("*"), *(self.store_folder or self.folder).rglob("*")}:
            # A journal can vanish while it is being counted.
            with suppress(FileNotFoundError):
                size += path.stat().st_size
        return size

    def name_of(self, root: Path) -> str:
        """How a manifest names a tree: relatively if it holds the index, so both move together."""
        return os.pardir if self.folder.parent == root else str(root)

    def tree_named(self, root: str) -> Path:
        return self.folder.parent if root == os.pardir else Path(root)


def catalogs_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.glob(f"*{_CATALOG}"))
    return []


def _keep_private(folder: Path) -> None:
    """An index copies private files: keep it out of git, and from users who cannot write to it."""
    ignore = folder / ".gitignore"
    if ignore.is_symlink() or not ignore.is_file() or ignore.read_bytes() != _IGNORE_ALL:
        write_whole(ignore, _IGNORE_ALL)
    close_to_onlookers(folder)


def close_to_onlookers(path: Path) -> None:
    """Take all rights to a file or folder from those who cannot write to it."""
    mode = stat.S_IMODE(path.stat().st_mode)
    classes = {stat.S_IRWXG: stat.S_IWGRP, stat.S_IRWXO: stat.S_IWOTH}
    if onlookers := mode & sum(rights for rights, write in classes.items() if not mode & write):
        # Some file systems have no permissions, and a shared folder may be another user's.
        with suppress(OSError):
            path.chmod(mode - onlookers)
