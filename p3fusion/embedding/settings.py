"""The one value that says what an embedder's vectors mean, and how this machine computes them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from p3fusion.embedding import calibrations
from p3fusion.embedding.cache import digest
from p3fusion.embedding.checkpoints import pin
from p3fusion.embedding.pairs import DEFAULT_PAIR, PAIRS, Member
from p3fusion.errors import P3Error

Location = str | os.PathLike[str]
Layers = int | Sequence[int | Sequence[int] | None]

PRECISIONS = ("auto", "fp32", "int8", "fp16", "bf16")
ENGINES = ("auto", "onnx", "torch")
NO_CALIBRATION = "none"
_FORMAT = 1


@dataclass(frozen=True)
class Runtime:
    """How vectors are computed here. None of it is stored, or changes what a vector means."""

    precision: str = "auto"
    device: str = "auto"
    threads: int | None = None
    engine: str = "auto"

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


@dataclass(frozen=True)
class Settings:
    """Two pinned members, the hash of their calibration, and this machine's runtime."""

    members: tuple[Member, Member]
    calibration: str | None = None
    runtime: Runtime = field(default_factory=Runtime)

    @classmethod
    def of(
        cls,
        pair: str | None = None,
        *,
        models: Sequence[Location] | None = None,
        layers: Layers | None = None,
        calibration: Location | None = None,
        precision: str = "auto",
        device: str = "auto",
        threads: int | None = None,
        engine: str = "auto",
    ) -> Self:
        """Resolve `P3Embedder`'s arguments."""
        runtime = Runtime(precision, device, threads, engine)
        if models is None:
            pair = DEFAULT_PAIR if pair is None else pair
            _require_one_of("pair", pair, tuple(PAIRS))
            members, shipped = PAIRS[pair].members, PAIRS[pair].calibration
        elif pair is not None:
            raise P3Error("give either a pair or two models, not both.")
        elif isinstance(models, str) or len(models) != 2:
            raise P3Error(f"exactly two models are needed, not {models!r}.")
        else:
            members, shipped = (pin(models[0]), pin(models[1])), None
        return cls(members, shipped, runtime).adjusted(layers=layers, calibration=calibration)

    def adjusted(
        self, *, layers: Layers | None = None, calibration: Location | None = None
    ) -> Self:
        """The same models, read at other layers or under another calibration."""
        settings = self
        if layers is not None and (members := _at_layers(self.members, layers)) != self.members:
            # A calibration holds only for the layers that it was fitted to.
            settings = replace(self, members=members, calibration=None)
        if calibration is None:
            return settings
        chosen = None if calibration == NO_CALIBRATION else calibrations.resolve(calibration)
        return settings.with_calibration(chosen)

    @property
    def names(self) -> tuple[str, str]:
        """The members' names, for display."""
        first, second = (re.split(r"[/\\]", member.model)[-1] for member in self.members)
        return first, second

    @property
    def label(self) -> str:
        """The pair's name if it has one, else its models, for messages."""
        for name, pair in PAIRS.items():
            if pair.members == self.members:
                return name
        return " + ".join(
            each.model + (f" (layers {list(each.layers)})" if each.layers else "")
            for each in self.members
        )

    @property
    def members_fingerprint(self) -> str:
        """Covers all that changes the members' vectors."""
        return digest([member.fingerprint for member in self.members])

    @property
    def fingerprint(self) -> str:
        """Covers all that changes a fused vector's meaning, and nothing else."""
        return digest([self.members_fingerprint, self.calibration])

    def same_models(self, other: "Settings") -> bool:
        return self.members_fingerprint == other.members_fingerprint

    def with_calibration(self, calibration: str | None) -> Self:
        return replace(self, calibration=calibration)

    def with_runtime(self, runtime: Runtime) -> Self:
        return replace(self, runtime=runtime)

    def to_dict(self) -> dict[str, Any]:
        """The portable part, as JSON values."""
        members = [
            {
                key: list(value) if key == "layers" else value
                for key, value in asdict(member).items()
                if value is not None
            }
            for member in self.members
        ]
        return {"format": _FORMAT, "members": members, "calibration": self.calibration}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        if stored.get("format") != _FORMAT:
            raise P3Error(
                f"these settings are stored in format {stored.get('format')}, and this p3fusion "
                f"reads format {_FORMAT}. Upgrade p3fusion."
            )
        first, second = (
            Member(**{**each, "layers": tuple(each.get("layers", ())) or None})
            for each in stored["members"]
        )
        return cls((first, second), stored.get("calibration"))


def _at_layers(members: tuple[Member, Member], layers: Layers) -> tuple[Member, Member]:
    per_member = (layers, layers) if isinstance(layers, int) else layers
    if len(per_member) != 2:
        raise P3Error(
            f"layers={layers!r} must be one layer for both members, or one entry for each, "
            "such as 6, (2, 12) or ([4, 8, 12], None)."
        )

    def chosen(member: Member, entry: int | Sequence[int] | None) -> Member:
        if entry is None:
            return member
        numbers = [entry] if isinstance(entry, int) else list(entry)
        if not numbers or not all(isinstance(number, int) and number >= 0 for number in numbers):
            raise P3Error(f"layers count from 0 (the token embeddings) upwards, not {entry!r}.")
        return replace(member, layers=tuple(sorted(set(numbers))))

    return chosen(members[0], per_member[0]), chosen(members[1], per_member[1])


def _require_one_of(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise P3Error(f'unknown {what} "{value}". Use one of: {", ".join(choices)}.')
