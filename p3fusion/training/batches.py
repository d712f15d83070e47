"""The order in which examples are learnt. A question's wrong answers are the rest of its batch."""

import random
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import TypeVar

from p3fusion.training.examples import Example
from p3fusion.training.plan import Plan

T = TypeVar("T")


def batches(examples: Sequence[Example], plan: Plan) -> list[list[Example]]:
    """Each example once in each pass, always in the same order.

    A batch is made of short runs from one file, and as far as possible from one repository and of
    one kind. Such neighbours are the hardest wrong answers, and they cost no extra forward pass.
    """
    chance = random.Random(0)
    result = []
    for _ in range(plan.passes):
        groups = defaultdict(list)
        for example in chance.sample(examples, len(examples)):
            groups[example.kind, example.repository].append(example)
        ordered = []
        for _, group in sorted(groups.items()):
            runs = _cut(sorted(group, key=attrgetter("path")), plan.run)
            ordered += [each for run in chance.sample(runs, len(runs)) for each in run]
        cut = _cut(ordered, plan.batch)
        result += chance.sample(cut, len(cut))
    return result


def _cut(items: list[T], size: int) -> list[list[T]]:
    """Into parts of nearly equal length, none longer than `size`."""
    count = -(-len(items) // size)
    return [items[i * len(items) // count : (i + 1) * len(items) // count] for i in range(count)]
