"""What embeds batches of text, and the threads that do so in this process."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from p3fusion.embedding.embedder import P3Embedder
from p3fusion.fusion.vectors import Members

# The second batch starts on the cores that the end of the first leaves idle.
_LOCAL_BATCHES = 2
# Enough for a GPU to find windows of like length, so that it runs next to no padding.
_LOCAL_TEXTS = 2048


@dataclass(frozen=True)
class Workers:
    """`submit` starts on a batch; `width` batches at a time keep them all busy."""

    submit: Callable[[list[str]], Future[Members]]
    width: int
    batch: int = 512
    """The most texts that a batch should have, however quickly they are embedded."""


@contextmanager
def local_workers(embedder: P3Embedder) -> Iterator[Workers]:
    embedder.load()
    pool = ThreadPoolExecutor(_LOCAL_BATCHES, "p3fusion-embed")
    try:
        yield Workers(
            lambda texts: pool.submit(embedder.embed_weighted, texts), _LOCAL_BATCHES, _LOCAL_TEXTS
        )
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
