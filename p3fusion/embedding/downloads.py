"""Counting the bytes of downloads, for a caller that shows progress in its own way."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Downloads:
    """The bars of each checkpoint's download. The hub has several for the same bytes."""

    def __init__(self) -> None:
        self.bars: list[list[Any]] = []

    @property
    def done(self) -> int:
        return sum(int(max((bar.n for bar in own), default=0)) for own in self.bars)

    @property
    def total(self) -> int:
        """It grows as the hub learns the sizes of more files."""
        return sum(int(max((bar.total or 0 for bar in own), default=0)) for own in self.bars)


_counting: list[Downloads] = []


@contextmanager
def counting_downloads() -> Iterator[Downloads]:
    """Those that start meanwhile, in any thread, draw no bars of their own."""
    downloads = Downloads()
    _counting.append(downloads)
    try:
        yield downloads
    finally:
        _counting.remove(downloads)


def bar_class() -> Any:
    """The `tqdm_class` for one download; None, for the hub's own, unless somebody is counting."""
    from huggingface_hub.utils.tqdm import tqdm

    if not (counting := list(_counting)):
        return None
    own: list[Any] = []
    for downloads in counting:
        downloads.bars.append(own)

    class Counter(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]
            if options.get("unit") == "B":
                own.append(self)

        def update(self, n: float | None = 1) -> None:
            with self.get_lock():
                self.n += n or 0

    return Counter
