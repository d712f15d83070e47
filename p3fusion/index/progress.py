"""How long work tells its caller where it stands."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    """`done` of `total` files read, bytes downloaded, chunks embedded or stored, or the like.

    A total may still grow. "preparing" is 0 of 1 until the models are converted and loaded.
    """

    stage: Literal[
        "reading", "downloading", "preparing", "embedding", "storing", "mining", "training"
    ]
    done: int
    total: int


# Called from any thread. An exception that it raises stops the work, and what is done is kept.
Observer = Callable[[Progress], None]


def unobserved(progress: Progress) -> None:
    """The observer of work that nobody watches."""
