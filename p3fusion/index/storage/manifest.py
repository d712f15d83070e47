"""What an index is, recorded in both of its stores so that either can restore the other."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache

from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.source import Rules

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Manifest:
    """`root` is the tree, relative to the index's folder if it holds that folder."""

    settings: Settings
    rules: Rules
    root: str
    writer: str

    def dumps(self) -> str:
        fields = {
            "format": FORMAT_VERSION,
            "settings": self.settings.to_dict(),
            "rules": asdict(self.rules),
            "root": self.root,
            "writer": self.writer,
        }
        return json.dumps(fields, sort_keys=True)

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
        )


@dataclass(frozen=True)
class Stamp:
    """The label on a collection. `generation` is new after every write."""

    manifest: Manifest
    generation: str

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
