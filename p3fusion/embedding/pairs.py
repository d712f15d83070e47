"""The named model pairs, as data."""

from dataclasses import asdict, dataclass
from typing import Literal

from p3fusion.embedding.cache import digest

Role = Literal["document", "query"]
Reading = Literal["raw", "collapsed", "split"]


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
