"""Getting the models ready beside other work, and telling how far that has come."""

import threading
from concurrent.futures import Future, wait

from p3fusion.embedding.downloads import Downloads, counting_downloads
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.index.progress import Observer, Progress

_POLL_SECONDS = 0.1


class ModelLoading:
    """Downloads, converts and loads a pair in a thread, which goes on if the ingest stops."""

    def __init__(self, embedder: P3Embedder) -> None:
        self._embedder = embedder
        self._downloads = Downloads()
        self._outcome: Future[None] | None = None

    def start(self) -> Future[None]:
        if self._outcome is None:
            self._outcome = Future()
            name, arguments = "p3fusion-load", [self._outcome]
            threading.Thread(target=self._load, args=arguments, name=name, daemon=True).start()
        return self._outcome

    def report(self, observer: Observer) -> None:
        if self._outcome is None:
            return
        ready, done, total = self._outcome.done(), self._downloads.done, self._downloads.total
        if total:
            observer(Progress("downloading", min(done, total), total))
        observer(Progress("preparing", int(ready), 1))

    def finish(self, observer: Observer) -> None:
        """Wait for the models, and raise what kept them from loading."""
        outcome = self.start()
        while wait([outcome], _POLL_SECONDS).not_done:
            self.report(observer)
        outcome.result()
        self.report(observer)

    def _load(self, outcome: Future[None]) -> None:
        try:
            with counting_downloads() as self._downloads:
                self._embedder.load()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)
