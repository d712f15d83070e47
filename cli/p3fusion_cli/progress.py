"""Progress bars on a terminal."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from p3fusion_cli.output import console

if TYPE_CHECKING:
    import rich.progress

    from p3fusion.index.progress import Progress

_STAGES = {
    "reading": "Reading files",
    "downloading": "Downloading models, MB",
    "preparing": "Preparing models",
    "embedding": "Embedding",
    "storing": "Storing",
    "mining": "Mining repositories",
    "training": "Training",
}

_MEGABYTE = 1_000_000


class ProgressBars:
    """An observer that draws a bar, with the time left, for each stage. Silent off a terminal."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._lock = threading.Lock()
        self._bars: rich.progress.Progress | None = None
        self._tasks: dict[str, rich.progress.TaskID] = {}

    def __call__(self, now: Progress) -> None:
        if not self._on_terminal:
            return
        with self._lock:
            bars = self._bars = self._bars or _started_bars()
            if now.stage not in self._tasks:
                self._tasks[now.stage] = bars.add_task(_STAGES[now.stage], total=None, count="")
            task = self._tasks[now.stage]
            if now.stage == "preparing":
                # Nothing tells how long a conversion will take, so its bar pulses until it ends.
                bars.update(task, visible=now.done < now.total)
                return
            unit = _MEGABYTE if now.stage == "downloading" else 1
            count = f"{now.done // unit:,}/{now.total // unit:,}"
            bars.update(task, completed=now.done, total=now.total, count=count)

    def clear(self) -> None:
        """Give the terminal back, until there is progress again."""
        with self._lock:
            if self._bars:
                self._bars.stop()
            self._bars, self._tasks = None, {}


@contextmanager
def progress_bar() -> Iterator[ProgressBars]:
    bars = ProgressBars()
    try:
        yield bars
    finally:
        bars.clear()


def _started_bars() -> rich.progress.Progress:
    from rich import progress

    bars = progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        "{task.fields[count]}",
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bars.start()
    return bars
