"""The options that choose two models and say how to run them. Every interface takes these."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self, TypedDict

from p3fusion.embedding import artifacts
from p3fusion.embedding.checkpoints import pin
from p3fusion.embedding.pair_files import is_pair_file, read_pair
from p3fusion.embedding.pairs import DEFAULT_PAIR, PAIRS, Pair
from p3fusion.errors import P3Error

Location = str | os.PathLike[str]
Layers = int | Sequence[int | Sequence[int] | None]

PRECISIONS = ("auto", "fp32", "int8", "fp16", "bf16")
ENGINES = ("auto", "onnx", "torch")


@dataclass(frozen=True)
class Runtime:
    """How vectors are computed here. None of it is stored, or changes what a vector means."""

    precision: str = "auto"
    """One of auto, fp32, int8, fp16 and bf16."""
    device: str = "auto"
    """One of auto, cpu, cuda, cuda:N and mps."""
    threads: int | None = None
    """How many cores to use; by default, all that this process may."""
    engine: str = "auto"
    """One of auto, onnx and torch."""

    def __post_init__(self) -> None:
        _require_one_of("precision", self.precision, PRECISIONS)
        _require_one_of("engine", self.engine, ENGINES)
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise P3Error(f'unknown device "{self.device}". Use auto, cpu, mps, cuda or cuda:N.')
        if self.threads is not None and self.threads < 1:
            raise P3Error(f"threads must be at least 1, not {self.threads}.")
        if self.needs_onnx and self.needs_torch:
            raise P3Error(
                f"engine {self.engine}, device {self.device} and precision {self.precision} do not "
                "go together: onnx runs int8 and fp32 on the CPU, torch everything but int8."
            )

    @property
    def needs_onnx(self) -> bool:
        return self.engine == "onnx" or self.precision == "int8"

    @property
    def needs_torch(self) -> bool:
        on_gpu = self.device not in ("auto", "cpu")
        return self.engine == "torch" or on_gpu or self.precision in ("fp16", "bf16")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Runtime):
    """What a caller asks of the models. `Settings.chosen` resolves it.

    Whatever is None stays as an index or collection has it, or else is the default.
    """

    pair: Location | Pair | None = None
    """A pair's name or file, or a pair that is already pinned."""
    models: Sequence[Location] | None = None
    """Two hub names (NAME or NAME@REVISION) or folders, in place of a pair."""
    layers: Layers | None = None
    """One layer for both members, or for each a layer, a list of layers or None."""
    calibration: Location | None = None
    """A calibration's file or hash, or "none" for the literal formula."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.models is None:
            if not (isinstance(self.pair, Pair | None) or self.pair in PAIRS or self.pair_file):
                raise P3Error(
                    f'unknown pair "{self.pair}". Use one of: {", ".join(PAIRS)}; or a file that '
                    "`p3fusion train` wrote."
                )
        elif self.pair is not None:
            raise P3Error("give either a pair or two models, not both.")
        elif isinstance(self.models, str) or len(self.models) != 2:
            raise P3Error(f"exactly two models are needed, not {self.models!r}.")

    @property
    def names_models(self) -> bool:
        return self.pair is not None or self.models is not None

    @property
    def pair_file(self) -> Location | None:
        """`pair`, if it is a file. A pair's name never means a file of that name."""
        pair = self.pair
        if isinstance(pair, str | os.PathLike) and pair not in PAIRS and is_pair_file(pair):
            return pair
        return None

    @property
    def runtime(self) -> Runtime:
        return Runtime(**{field.name: getattr(self, field.name) for field in fields(Runtime)})

    def pinned_pair(self) -> Pair:
        """The models that were named, or else the default pair. This may ask the hub."""
        if self.models is not None:
            return Pair((pin(self.models[0]), pin(self.models[1])))
        if file := self.pair_file:
            return read_pair(file)
        return self.pair if isinstance(self.pair, Pair) else PAIRS[str(self.pair or DEFAULT_PAIR)]

    def pinned(self) -> Self:
        """The same options with every name and file looked up now, so that they cannot change."""
        pair = self.pinned_pair() if self.names_models else None
        calibration = self.calibration and (artifacts.resolve(self.calibration) or artifacts.NONE)
        return replace(self, pair=pair, models=None, calibration=calibration)


class ModelKeywords(TypedDict, total=False):
    """`ModelOptions` after `pair`, as type checkers need it for `**options`."""

    models: Sequence[Location] | None
    layers: Layers | None
    calibration: Location | None
    precision: str
    device: str
    threads: int | None
    engine: str


def _require_one_of(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise P3Error(f'unknown {what} "{value}". Use one of: {", ".join(choices)}.')
