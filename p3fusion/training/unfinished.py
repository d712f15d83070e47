"""What a training run has done so far, kept beside its output so that a kill loses little."""

import io
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from p3fusion.embedding.cache import digest, write_whole
from p3fusion.errors import P3Error
from p3fusion.training.examples import Example, mine_examples


@dataclass(frozen=True)
class Unfinished:
    folder: Path

    def examples(self, root: Path, limit: int) -> list[Example]:
        """Those that were first mined, since the run must go on with them if the tree changes."""
        file = self.folder / f"{digest([str(root), limit])}.json"
        if not file.exists():
            mined = [asdict(each) for each in mine_examples(root, limit)]
            write_whole(file, json.dumps(mined).encode())
        return [Example(**each) for each in json.loads(file.read_bytes())]

    def load(self, run: str) -> dict[str, Any] | None:
        file = self.folder / f"{run}.pt"
        return torch.load(file, map_location="cpu", weights_only=True) if file.exists() else None

    def save(self, run: str, state: dict[str, Any]) -> None:
        data = io.BytesIO()
        torch.save(state, data)
        write_whole(self.folder / f"{run}.pt", data.getvalue())


@contextmanager
def unfinished(output: Path) -> Iterator[Unfinished]:
    """The folder is deleted at the end, unless the run was cut off with steps to show."""
    folder = output.with_name(f".{output.name}.unfinished")
    try:
        # It holds pieces of the user's code.
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        lock = FileLock(folder / "lock")
        lock.acquire(blocking=False)
    except Timeout:
        raise P3Error(f"another process is training {output}.") from None
    except OSError as error:
        raise P3Error(f"{output} cannot be written: {error.strerror}.") from error
    worth_keeping = True
    try:
        yield Unfinished(folder)
        worth_keeping = False
    except P3Error:
        worth_keeping = any(folder.glob("*.pt"))
        raise
    finally:
        lock.release()
        if not worth_keeping:
            shutil.rmtree(folder, ignore_errors=True)
