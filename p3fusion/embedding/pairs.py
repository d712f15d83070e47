"""The named model pairs, as data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from p3fusion.embedding.cache import digest
from p3fusion.errors import P3Error

Role = Literal["document", "query"]
Reading = Literal["raw", "collapsed", "split"]

# Only a pair with an adapter is stored in the later one, so older releases still read the rest.
_PLAIN_FORMAT, _TRAINED_FORMAT = 1, 2


@dataclass(frozen=True)
class Member:
    """One model and how it is read. A field left at None takes the model's own choice."""

    model: str
    """A hub name, or the absolute path of a folder."""
    revision: str
    """A hub commit, or the digest of a folder's contents."""
    layers: tuple[int, ...] | None = None
    reading: Reading | None = None
    window: int | None = None
    query_prompt: str | None = None
    document_prompt: str | None = None
    mode_token: str | None = None
    adapter: str | None = None
    """The hash of the file that holds what training changed."""

    @property
    def fingerprint(self) -> str:
        # The revision already names the weights, so a folder may move. Unset fields are left out
        # so that adding a field changes no stored fingerprint.
        fields = asdict(self).items()
        return digest({key: value for key, value in fields if key != "model" and value is not None})


@dataclass(frozen=True)
class Pair:
    members: tuple[Member, Member]
    calibration: str | None = None

    @property
    def artifacts(self) -> list[str]:
        """The hashes of its calibration and its adapters."""
        names = self.calibration, *(member.adapter for member in self.members)
        return [name for name in dict.fromkeys(names) if name]

    def to_dict(self) -> dict[str, Any]:
        members = [
            {
                key: list(value) if key == "layers" else value
                for key, value in asdict(member).items()
                if value is not None
            }
            for member in self.members
        ]
        trained = any(member.adapter for member in self.members)
        version = _TRAINED_FORMAT if trained else _PLAIN_FORMAT
        return {"format": version, "members": members, "calibration": self.calibration}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        if stored.get("format") not in (_PLAIN_FORMAT, _TRAINED_FORMAT):
            raise P3Error(
                f"these settings are stored in format {stored.get('format')}, and this p3fusion "
                f"reads formats up to {_TRAINED_FORMAT}. Upgrade p3fusion."
            )
        first, second = (
            Member(**{**each, "layers": tuple(each.get("layers", ())) or None})
            for each in stored["members"]
        )
        return cls((first, second), stored.get("calibration"))


ENCODER_ONLY = "<encoder-only>"

DEFAULT_PAIR = "codebert"

PAIRS = {
    "codebert": Pair(
        (
            Member("microsoft/graphcodebert-base", "2b0488a7bb0eefc7041f1bb2cad1ab26b0da269d"),
            Member(
                "microsoft/unixcoder-base",
                "5604afdc964f6c53782a6813140ade5216b99006",
                mode_token=ENCODER_ONLY,
            ),
        )
    ),
    "small": Pair(
        (
            Member(
                "ibm-granite/granite-embedding-small-english-r2",
                "2ab6fa8ea2d674564defd37171ae19079b864b33",
                window=512,
            ),
            Member(
                "intfloat/e5-small-v2",
                "ffb93f3bd4047442299a41ebb6fa998a38507c52",
                reading="split",
                query_prompt="query: ",
                document_prompt="passage: ",
            ),
        ),
        calibration="f1c70c9bad78cf72",
    ),
}
