"""The array types of ranking."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Vectors = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

NONE: Integers = np.empty(0, np.int64)

_SAMPLED = 16


def scaled(values: Values) -> Values:
    """Relative to the greatest, which makes scores comparable from one query to the next."""
    greatest = values.max(initial=0.0)
    return values / greatest if greatest > 0 else values


def greatest(values: Values, count: int) -> Integers:
    """The positions of the greatest finite values, in order. Of equal ones, the first win."""
    # What the best of a sample reach, the best of all do too, so most values need no second look.
    sample = values[::_SAMPLED]
    sample = sample[sample > -np.inf]
    bound = np.partition(sample, -count)[-count] if len(sample) > count else None
    finite = np.flatnonzero(values > -np.inf if bound is None else values >= bound)
    if len(finite) > count:
        finite = finite[values[finite] >= np.partition(values[finite], -count)[-count]]
    return finite[np.argsort(-values[finite], kind="stable")[:count]]


def spans(starts: Integers, lengths: Integers) -> Integers:
    """The ranges from each start, one after the other."""
    firsts: Integers = (starts + lengths - lengths.cumsum()).repeat(lengths)
    return firsts + np.arange(len(firsts))
