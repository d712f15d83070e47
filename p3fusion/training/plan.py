"""The numbers that decide how a pair is trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """docs/training.md says how the defaults were chosen."""

    limit: int = 1200
    """Doc comments, and as many commits, from one repository: so that none outweighs the rest."""
    passes: int = 1
    batch: int = 64
    run: int = 4
    """How many neighbours from one file stay together in a batch."""
    rank: int = 16
    learning_rate: float = 1.4e-3
    sharpness: float = 2.6
    """The logit for each standard deviation of cosine."""
    query_tokens: int = 64
    code_tokens: int = 160
    """Time grows with the tokens that are read, and a function's start says most about it."""
