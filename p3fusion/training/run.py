"""Trains a pair on the doc comments and commit messages of some repositories."""

import logging
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import numpy as np
import torch

from p3fusion.embedding.cache import digest
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.options import Location
from p3fusion.embedding.pair_files import write_pair
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.fusion.calibration import Calibration, fit
from p3fusion.training.batches import batches
from p3fusion.training.calibrating import MAX_PAIRS, TooLittleData, leads
from p3fusion.training.doc_pairs import is_reserved
from p3fusion.training.examples import Example, distinct_code
from p3fusion.training.held_out import Figures, score_held_out
from p3fusion.training.plan import Plan
from p3fusion.training.trainer import Trainer
from p3fusion.training.unfinished import Unfinished, unfinished

Observer = Callable[[Literal["mining", "training"], int, int], None]
"""Is told a stage, and how many of how many repositories or steps are done."""

# With fewer, the quarter that is held out cannot tell better from worse.
MIN_EXAMPLES = 200
# Each is embedded before and after, and more narrow the verdict little.
_MAX_HELD_OUT = 1000
_SAVE_SECONDS = 30
_REPORTS = 20

_log = logging.getLogger("p3fusion")


@dataclass(frozen=True)
class TrainingOutcome:
    """`before` and `after` have held-out figures for the "first" member, "second" and "pair"."""

    settings: Settings
    examples: int
    held_out: int
    before: dict[str, Figures]
    after: dict[str, Figures]

    @property
    def better(self) -> bool:
        """Whether the trained pair leads the old one by a standard error."""
        return leads(self.after["pair"].each, self.before["pair"].each)


def train(
    embedder: P3Embedder,
    repositories: Sequence[Location],
    output: Location,
    *,
    alone: Location | None = None,
    validate_on: Sequence[Location] = (),
    plan: Plan | None = None,
    observer: Observer = lambda *_: None,
) -> TrainingOutcome:
    """Train `embedder`'s pair, and write the result to a file that `pair=` takes.

    After a kill, the same call goes on where that one stopped.

    Args:
        alone: a second file, for the member that ends better, on its own.
        validate_on: other repositories to score on, in place of questions held out of these.
    """
    plan, output = plan or Plan(), Path(output).expanduser()
    taught, others = (_folders(each) for each in (repositories, validate_on))
    if both := set(taught) & set(others):
        raise P3Error(f"{min(both)} cannot be both trained on and validated on.")
    for file in (Path(each).expanduser() for each in (output, alone) if each):
        if file.is_dir() or not file.parent.is_dir():
            raise P3Error(f"{file} cannot be written: name a file in a folder that exists.")
    _ = embedder.calibration  # refuses one that was fitted to other models
    with unfinished(output) as kept:
        examples, held_out = _mine(kept, taught, others, plan, observer)
        trainer = Trainer(embedder.settings, plan)
        before = _learn(trainer, embedder, examples, held_out, plan, kept, observer)
        pair = trainer.result()
        settings = Settings(pair.members, pair.calibration, embedder.settings.runtime)
        fuse = P3Embedder.from_settings(settings).fuse
        after = score_held_out(held_out, trainer.vectors(held_out), fuse, plan.sharpness)
        write_pair(pair, output)
        if alone:
            write_pair(trainer.alone(pair.members[_better_member(after)]), alone)
    return TrainingOutcome(settings, len(examples), len(held_out), before, after)


def _folders(names: Sequence[Location]) -> list[Path]:
    if isinstance(names, str):
        raise P3Error("repositories must be a list of folders, not one string: pass [folder].")
    folders = [Path(name).expanduser().resolve() for name in names]
    if missing := [each for each in folders if not each.is_dir()]:
        raise P3Error(f"{missing[0]} is not a folder.")
    return list(dict.fromkeys(folders))


def _mine(
    kept: Unfinished, taught: list[Path], others: list[Path], plan: Plan, observer: Observer
) -> tuple[list[Example], list[Example]]:
    """The examples to learn from, and those to score on."""
    mined: dict[Path, list[Example]] = {}
    for root in (*taught, *others):
        observer("mining", len(mined), len(taught) + len(others))
        mined[root] = kept.examples(root, plan.limit)
    observer("mining", len(mined), len(mined))
    found = [each for root in taught for each in mined[root]]
    examples = [each for each in found if not is_reserved(each.query)]
    held_out = [each for root in others for each in mined[root]]
    for count, folders in ((len(found), taught), (len(held_out), others)):
        if count < MIN_EXAMPLES and (folders or folders is taught):
            raise TooLittleData(
                f"training needs at least {MIN_EXAMPLES} doc comments and commit messages, and "
                f"{', '.join(map(str, folders)) or 'no folder'} gave {count}. "
                "Name more repositories, with their history, or raise the limit."
            )
    held_out = held_out or [each for each in found if is_reserved(each.query)]
    return examples, _sample(held_out, _MAX_HELD_OUT)


def _learn(
    trainer: Trainer,
    embedder: P3Embedder,
    examples: list[Example],
    held_out: list[Example],
    plan: Plan,
    kept: Unfinished,
    observer: Observer,
) -> dict[str, Figures]:
    """Take every step that is left, and give the figures from before the first."""
    texts = [(each.query, each.code) for each in (*examples, *held_out)]
    run = digest([embedder.settings.fingerprint, asdict(plan), texts])
    steps = batches(examples, plan)
    state = kept.load(run)
    if state:
        _log.info("Going on from step %d of %d.", len(state["losses"]), len(steps))
    else:
        _log.info("Training on %s examples, in %d steps.", f"{len(examples):,}", len(steps))
        state = _opening_state(trainer, embedder, examples, held_out)
    asked, found = ((first.numpy(), second.numpy()) for first, second in state["held_out"])
    before = score_held_out(held_out, (asked, found), embedder.fuse, plan.sharpness)
    trainer.start(_better_member(before), Calibration.from_bytes(state["calibration"]))
    if "trainer" in state:
        trainer.restore(state["trainer"])

    losses, saved, every = state["losses"], 0.0, -(-len(steps) // _REPORTS)
    for number in range(len(losses), len(steps)):
        observer("training", number, len(steps))
        losses.append(trainer.step(steps[number], (number + 0.5) / len(steps)))
        if len(losses) % every == 0:
            _log.info("Step %d of %d: loss %.3f", len(losses), len(steps), fmean(losses[-every:]))
        if time.monotonic() - saved > _SAVE_SECONDS or len(losses) == len(steps):
            kept.save(run, state | {"trainer": trainer.state()})
            saved = time.monotonic()
    observer("training", len(steps), len(steps))
    return before


def _opening_state(
    trainer: Trainer, embedder: P3Embedder, examples: list[Example], held_out: list[Example]
) -> dict[str, Any]:
    """The untrained members' held-out vectors, and the calibration to start from."""
    calibration, (first, second) = embedder.calibration, embedder.settings.members
    # A member of weight 0 has no place in the other's space yet.
    if calibration is None or (first != second and not calibration.weights.all()):
        sample = _sample(examples, MAX_PAIRS)
        queries, code = trainer.vectors(sample)
        rows = distinct_code(sample)[1]
        calibration = fit("", code, queries, (code[0][rows], code[1][rows]))
    vectors = [torch.tensor(np.stack(each)) for each in trainer.vectors(held_out)]
    return {"held_out": vectors, "calibration": calibration.to_bytes(), "losses": []}


def _better_member(figures: dict[str, Figures]) -> int:
    return int(figures["second"].loss < figures["first"].loss)


def _sample(examples: list[Example], limit: int) -> list[Example]:
    return random.Random(0).sample(examples, min(limit, len(examples)))
