"""An index that looks after itself, for programs that run all day."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.errors import P3Error, cause_of
from p3fusion.index import CodeIndex, IngestReport, Progress
from p3fusion.index.errors import IndexDeleted, NoIndex
from p3fusion.ranking import Mode
from p3fusion.watching.changes import Changes
from p3fusion.watching.watch import follow

log = logging.getLogger(__name__)

# A caller waits this long for the latest edits, and then takes what there is.
_PATIENCE_SECONDS = 5
# So few chunks are embedded in a moment, and so are worth waiting for. Those that an edit only
# moved keep their vectors, and far more of them are stored in that time.
_FEW_CHUNKS = 32
_FEW_MOVED = 1_000
_POLL_SECONDS = 0.05
_RETRY_SECONDS = 3
_RETRY_MODELS_SECONDS = 300


class LiveIndex:
    """Builds the index, follows its tree and loads its models, all in the background.

    Until the models are loaded, or if they cannot be, it follows the tree by keyword alone. So it
    does for an index that the user built with `keyword_only`.
    """

    def __init__(self, index: CodeIndex, folder: Path) -> None:
        self.index = index
        self._folder = folder
        self._changes = Changes(index)
        self._updated = threading.Condition()
        self._follower = threading.Thread(target=self._follow, name="p3fusion-follow", daemon=True)
        self._started = time.monotonic()
        self._closed = threading.Event()
        self._start_over = threading.Event()
        self._loaded = False
        self._existed = False
        self._to_embed = 0
        self._models_problem: str | None = None
        self._ingest_problem: str | None = None

    def start(self) -> None:
        self._started = time.monotonic()
        self._follower.start()
        threading.Thread(target=self._load, name="p3fusion-load", daemon=True).start()

    def close(self, timeout: float) -> None:
        """Let an ingest stop cleanly. A download or a conversion cannot be stopped."""
        self._closed.set()
        self._start_over.set()
        self._follower.join(timeout)
        self._changes.close()

    def wait_until_made(self) -> None:
        """Enough for navigation, which reads edited files itself and needs no model."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        if self._ingest_problem:
            # Its cause, such as a full disk, may have passed with no edit to prompt another try.
            self._start_over.set()
        self._wait(lambda: self._ingest_problem is not None or self.index.exists(), deadline)
        if not self.index.exists():
            raise NoIndex(self._ingest_problem or "the index is just being made. Ask again soon.")

    def catch_up(self) -> list[str]:
        """Wait a little for the latest edits. Returns what an answer still lacks, in sentences."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        self.wait_until_made()
        fresh = self._wait(
            lambda: self._ingest_problem is not None or not self._changes.is_stale(), deadline
        )
        # Loading takes a moment at the start. A download takes minutes, and nobody waits for that.
        embeds = not self.index.is_keyword_only()
        loading = self._started + _PATIENCE_SECONDS * embeds
        self._wait(lambda: self._loaded or bool(self._models_problem), loading)
        if embeds and self._loaded and not self._ingest_problem:
            self._wait(lambda: not self._is_nearly_done(), deadline)
        return self._notes(fresh)

    def available_mode(self, mode: Mode) -> Mode:
        """`mode`, or "keyword" for as long as nothing else can be answered at once."""
        return mode if self._loaded and self.index.coverage().embedded else "keyword"

    def _wait(self, condition: Callable[[], bool], deadline: float) -> bool:
        """Whether `condition` came true in time. Asking takes at most half of that time."""
        while True:
            asked = time.monotonic()
            if condition():
                return True
            now = time.monotonic()
            if now >= deadline:
                return False
            with self._updated:
                self._updated.wait(max(_POLL_SECONDS, now - asked))

    def _notes(self, fresh: bool) -> list[str]:
        notes = []
        if self._ingest_problem:
            notes.append(f"The index cannot be updated: {self._ingest_problem}")
        elif not fresh:
            notes.append("Files are still being read, so some code is missing.")
        if self._needs_no_models():
            notes.append("Keywords only, as the index was built. `p3fusion ingest` embeds it.")
        elif self._models_problem:
            notes.append(f"Keywords only, as the models cannot be loaded: {self._models_problem}")
        elif not self._loaded:
            notes.append("Keywords only, while the models are being downloaded or loaded.")
        elif waiting := self._waiting():
            notes.append(f"{waiting:,} chunks are not embedded yet, and match by keyword only.")
        return notes

    def _needs_no_models(self) -> bool:
        return self.index.is_keyword_only() and not self.index.coverage().embedded

    def _is_nearly_done(self) -> bool:
        return self._to_embed <= _FEW_CHUNKS and 0 < self._waiting() <= _FEW_MOVED

    def _waiting(self) -> int:
        coverage = self.index.coverage()
        return coverage.chunks - coverage.embedded

    def _follow(self) -> None:
        while not self._closed.is_set():
            self._start_over.clear()
            try:
                if self.index.exists():
                    self._existed = True
                    if self.index.root is None:
                        return  # Another machine writes it.
                for report in follow(
                    self.index, self._changes, self._ingest, self._on_progress, self._start_over
                ):
                    with self._updated:
                        self._updated.notify_all()
                    if report.changed or report.removed:
                        log.info("%d files changed, %d removed.", report.changed, report.removed)
            except CancelledError:
                continue
            except Exception as error:
                self._note(error)
                self._start_over.wait(_RETRY_SECONDS)

    def _ingest(self, create: bool = True, **options: Any) -> IngestReport:
        # Once deleted, with its pair and rules, only the user may make the index again.
        create = create and not self._existed
        options |= {"keyword_only": None, "embed": self._loaded, "create": create}
        try:
            report = self.index.ingest(self._folder, **options)
        except P3Error as error:
            self._note(error)
            raise
        self._existed, self._ingest_problem = True, None
        return report

    def _note(self, error: Exception) -> None:
        self._existed |= isinstance(error, IndexDeleted)
        deleted = self._existed and isinstance(error, NoIndex)
        self._ingest_problem = _explained(IndexDeleted() if deleted else error)

    def _on_progress(self, progress: Progress) -> None:
        self._ingest_problem = None
        if progress.stage == "embedding":
            self._to_embed = progress.total - progress.done
        if self._closed.is_set():
            raise CancelledError

    def _load(self) -> None:
        pause = 0.0
        while not (self._loaded or self._closed.wait(pause)):
            # Until there is an index, nothing names the models. The ingest reports any other cause.
            pause = _RETRY_SECONDS if self._ingest_problem else _POLL_SECONDS
            with suppress(Exception):
                if self._needs_no_models():
                    pause = _RETRY_SECONDS
                else:
                    self._try_loading(self.index.embedder)
                    pause = _RETRY_MODELS_SECONDS

    def _try_loading(self, embedder: P3Embedder) -> None:
        try:
            embedder.load("query")
        except Exception as error:
            self._models_problem = _explained(error)
            log.warning("%s", self._models_problem)
        else:
            self._loaded, self._models_problem = True, None
            self._start_over.set()


def _explained(error: Exception) -> str:
    if isinstance(error, P3Error):
        return str(error)
    log.error("An unexpected error.", exc_info=error)
    return f"{type(error).__name__}: {cause_of(error)}."
