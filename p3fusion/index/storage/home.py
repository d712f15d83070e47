"""The folder that holds an index's own files."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from p3fusion.embedding.cache import write_whole
from p3fusion.index.storage.locks import writer_lock


class Home:
    """The catalogue of the collection `name`, and its writer's lock and identity."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        self.catalog = folder / f"{name}.catalog.sqlite"
        self._writer = folder / f"{name}.writer"
        self._lock = writer_lock(folder, name)

    @property
    def writer(self) -> str:
        """This machine's name as a writer, if it has one yet. It outlives the catalogue."""
        try:
            return self._writer.read_text(errors="replace")
        except FileNotFoundError:
            return ""

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the writer's lock. A first write that leaves no catalogue leaves nothing at all."""
        made = [path for path in (self.folder, *self.folder.parents) if not path.exists()]
        # Under `--db DIR`, Chroma's files lie one folder up.
        ours = made[:2] or [self.folder]
        with self._lock.held():
            for folder in ours:
                _shut_out_onlookers(folder)
            if not self.writer:
                for folder in ours:
                    write_whole(folder / ".gitignore", b"*\n")
                write_whole(self._writer, uuid.uuid4().hex.encode())
            try:
                yield
            finally:
                if made and not any(self.folder.glob("*.catalog.sqlite")):
                    shutil.rmtree(self.folder, ignore_errors=True)
                    with suppress(OSError):
                        (ours[-1] / ".gitignore").unlink(missing_ok=True)
                        for parent in made[1:]:
                            parent.rmdir()

    def name_of(self, root: Path) -> str:
        """How a manifest names a tree: relatively if it holds the index, so both move together."""
        if self.folder.parent == root:
            return os.pardir
        return str(root)

    def tree_named(self, root: str) -> Path:
        return self.folder.parent if root == os.pardir else Path(root)


def _shut_out_onlookers(folder: Path) -> None:
    """An index copies private files, and those who cannot write to it cannot search it anyway."""
    mode = stat.S_IMODE(folder.stat().st_mode)
    classes = {stat.S_IRWXG: stat.S_IWGRP, stat.S_IRWXO: stat.S_IWOTH}
    if onlookers := mode & sum(rights for rights, write in classes.items() if not mode & write):
        # Some file systems have no permissions, and a shared folder may be another user's.
        with suppress(OSError):
            folder.chmod(mode - onlookers)
