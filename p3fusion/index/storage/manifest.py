"""What an index is, recorded in both of its stores so that either can restore the other."""

import json
import uuid
from dataclasses import asdict, dataclass, field
from functools import lru_cache

from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.source import Rules

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Manifest:
    """`root` is the tree, relative to the index's folder if it holds that folder.

    `chunker` is the version of the code that read and cut its files.
    """

    settings: Settings
    rules: Rules
    root: str
    writer: str
    chunker: int

    def dumps(self) -> str:
        nested = {"settings": self.settings.to_dict(), "rules": asdict(self.rules)}
        return json.dumps(vars(self) | nested | {"format": FORMAT_VERSION}, sort_keys=True)

    @staticmethod
    @lru_cache(maxsize=8)
    def loads(text: str) -> "Manifest":
        fields = json.loads(text)
        require_known_format(fields["format"])
        rules = fields["rules"]
        return Manifest(
            Settings.from_dict(fields["settings"]),
            Rules(tuple(rules["include"]), tuple(rules["exclude"]), rules["max_file_size"]),
            fields["root"],
            fields["writer"],
            fields.get("chunker", 0),
        )


@dataclass(frozen=True)
class Stamp:
    """The label on a collection. `generation` is new after every write."""

    manifest: Manifest
    generation: str = field(default_factory=lambda: uuid.uuid4().hex)

    def dumps(self) -> str:
        return f"{self.generation} {self.manifest.dumps()}"

    @staticmethod
    def loads(text: str) -> "Stamp":
        generation, _, manifest = text.partition(" ")
        return Stamp(Manifest.loads(manifest), generation)


def require_known_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise P3Error(
            f"this index has format version {version}, and this p3fusion reads up to "
            f"{FORMAT_VERSION}.\nUpgrade p3fusion. The index has not been changed."
        )
