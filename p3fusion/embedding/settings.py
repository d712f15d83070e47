"""The one value that says what an embedder's vectors mean, and how this machine computes them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self, Unpack

from p3fusion.embedding import artifacts
from p3fusion.embedding.cache import digest
from p3fusion.embedding.options import Layers, Location, ModelKeywords, ModelOptions, Runtime
from p3fusion.embedding.pairs import PAIRS, Member, Pair
from p3fusion.errors import P3Error


@dataclass(frozen=True)
class Settings:
    """Two pinned members, the hash of their calibration, and this machine's runtime."""

    members: tuple[Member, Member]
    calibration: str | None = None
    runtime: Runtime = field(default_factory=Runtime)

    @classmethod
    def of(cls, pair: Location | None = None, **options: Unpack[ModelKeywords]) -> Self:
        """Resolve `P3Embedder`'s arguments."""
        return cls.chosen(ModelOptions(pair=pair, **options))

    @classmethod
    def chosen(cls, options: ModelOptions, stored: "Settings | None" = None) -> Self:
        """What `options` mean, for an index or collection that has `stored` settings or for none.

        Naming the stored models keeps their calibration, but says where they are now.
        """
        pair = stored.pair if stored and not options.names_models else options.pinned_pair()
        members = _at_layers(pair.members, options.layers)
        # A calibration holds only for the layers that it was fitted to.
        settings = cls(
            members, pair.calibration if members == pair.members else None, options.runtime
        )
        if options.calibration is not None:
            return settings.with_calibration(artifacts.resolve(options.calibration))
        if stored and stored.same_models(settings):
            return settings.with_calibration(stored.calibration)
        return settings

    def as_options(
        self, pair: Location | None = None, **options: Unpack[ModelKeywords]
    ) -> ModelOptions:
        """The options that ask for these settings, as far as `options` say nothing else."""
        if pair is not None or options.get("models") is not None:
            raise P3Error("give either settings, or a pair or models, not both.")
        return replace(ModelOptions(pair=self.pair, **asdict(self.runtime)), **options)

    @property
    def pair(self) -> Pair:
        return Pair(self.members, self.calibration)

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
            each.model
            + (f" (layers {list(each.layers)})" if each.layers else "")
            + (f" (adapter {each.adapter})" if each.adapter else "")
            for each in dict.fromkeys(self.members)
        )

    @cached_property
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
        return self.pair.to_dict()

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        pair = Pair.from_dict(stored)
        return cls(pair.members, pair.calibration)


def _at_layers(members: tuple[Member, Member], layers: Layers | None) -> tuple[Member, Member]:
    per_member = (layers, layers) if isinstance(layers, int | None) else layers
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
