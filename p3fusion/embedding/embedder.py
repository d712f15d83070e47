"""Text to two members' vectors, through the calibration, to their consensus."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import compress
from typing import Self, Unpack

import numpy as np

from p3fusion.embedding import artifacts
from p3fusion.embedding.encoders import load_encoder, load_pair
from p3fusion.embedding.options import Location, ModelKeywords, ModelOptions
from p3fusion.embedding.pairs import Member, Role
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.fusion import consensus, unit_rows
from p3fusion.fusion.calibration import Calibration
from p3fusion.fusion.vectors import Members, Vectors

# Tokenising takes up to 400 bytes a token, and a token can be as short as a byte.
MAX_TEXT_BYTES = 1_000_000


class P3Embedder:
    """Embeds text with two models and fuses their vectors. Safe to share between threads.

    Constructing one loads nothing: models load on first use, once per process.
    It takes the fields of `ModelOptions`: `pair` or `models`, `layers` and `calibration` decide
    the vectors, and `precision`, `device`, `threads` and `engine` how they are computed.
    """

    def __init__(self, pair: Location | None = None, **options: Unpack[ModelKeywords]) -> None:
        self._options = ModelOptions(pair=pair, **options)
        # Mistakes are reported at once, unless resolving could mean asking the hub.
        if self._options.models is None:
            self.settings = Settings.chosen(self._options)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        embedder = cls()
        embedder.settings = settings
        return embedder

    @cached_property
    def settings(self) -> Settings:
        return Settings.chosen(self._options)

    @property
    def calibration(self) -> Calibration | None:
        if self.settings.calibration is None:
            return None
        calibration = _read_calibration(self.settings.calibration)
        if calibration.members_fingerprint != self.settings.members_fingerprint:
            raise P3Error(
                f"the calibration {self.settings.calibration} was fitted to other models or layers "
                f'than "{self.settings.label}". Fit one for them with `p3fusion calibrate`.'
            )
        return calibration

    @property
    def running(self) -> tuple[Member, ...]:
        """The members, less one that the calibration gives no weight."""
        members, calibration = self.settings.members, self.calibration
        if calibration is None or members[0] == members[1]:
            return members
        return tuple(compress(members, calibration.weights)) or members

    def load(self, role: Role = "document") -> None:
        """Do now what the first call would: download, convert and check the models."""
        self.fuse(*self.embed_weighted([], role))

    def embed_documents(self, texts: Iterable[str]) -> Vectors:
        """Fused float32 unit vectors of code or other text, one row each."""
        return self.fuse(*self.embed_weighted(texts))

    def embed_queries(self, texts: Iterable[str]) -> Vectors:
        """Fused float32 unit vectors of questions, one row each."""
        return self.fuse(*self.embed_weighted(texts, "query"))

    def embed_members(self, texts: Iterable[str], role: Role = "document") -> Members:
        """Each member's pooled vectors, before normalising or calibration."""
        checked = _as_texts(texts)
        first, second = load_pair(self.settings, role)
        vectors = first.encode(checked, role)
        return vectors, vectors.copy() if second is first else second.encode(checked, role)

    def embed_weighted(self, texts: Iterable[str], role: Role = "document") -> Members:
        """The same, but a member of weight 0 is neither loaded nor run, and gives zeros."""
        checked = _as_texts(texts)
        if self.running == self.settings.members:
            return self.embed_members(checked, role)
        vectors = load_encoder(self.running[0], self.settings.runtime, role).encode(checked, role)
        first, second = (vectors * (each in self.running) for each in self.settings.members)
        return first, second

    def align(self, first: Vectors, second: Vectors) -> Members:
        """The members' vectors as they enter the consensus."""
        if calibration := self.calibration:
            return calibration.align((first, second))
        return unit_rows(first), unit_rows(second)

    def fuse(self, first: Vectors, second: Vectors) -> Vectors:
        """Fuse vectors from `embed_members`. No model runs."""
        return unit_rows(consensus(*self.align(first, second))).astype(np.float32)


@lru_cache(maxsize=8)
def _read_calibration(name: str) -> Calibration:
    return Calibration.from_bytes(artifacts.read(name))


def _as_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise P3Error("texts must be a list of strings, not one string: pass [text].")
    listed = list(texts)
    for position, text in enumerate(listed):
        if not isinstance(text, str):
            raise P3Error(f"texts[{position}] is {type(text).__name__}, not a string.")
        if len(text[: MAX_TEXT_BYTES + 1].encode(errors="replace")) > MAX_TEXT_BYTES:
            raise P3Error(
                f"texts[{position}] has {len(text):,} characters, and the limit for one text is "
                f"{MAX_TEXT_BYTES:,} bytes of UTF-8. Split it into chunks first."
            )
    return listed
