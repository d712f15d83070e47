"""A model's converted copy: its files, and whether they are whole. It runs on any CPU."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from p3fusion.embedding.encoders.checksums import is_intact, record_checksums, recorded_checksums
from p3fusion.embedding.encoders.encoder import Encoder
from p3fusion.embedding.encoders.recipe import Recipe, Windower
from p3fusion.errors import P3Error, cause_of
from p3fusion.fusion.vectors import fidelity

MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"
# A sound int8 graph was kept at 0.995 or more, on much the same texts.
_AGREEMENT = 0.985


def graph_name(precision: str) -> str:
    return f"{precision}.onnx"


def weights_name(precision: str) -> str:
    return f"{precision}.weights"


@dataclass(frozen=True)
class Converted:
    """A converted copy, as its manifest describes it."""

    folder: Path
    recipe: Recipe
    fidelities: dict[str, float]
    """The precisions that passed their check, with their scores."""
    problem: str | None
    """Why none did, if none did."""
    sizes: dict[str, int]

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        recipe, sizes = Recipe(**manifest["recipe"]), dict(manifest["sizes"])
        return cls(folder, recipe, manifest["fidelities"], manifest["problem"], sizes)

    def precision_for(self, asked: str) -> str:
        if asked != "auto":
            return asked
        return "int8" if "int8" in self.fidelities else "fp32"

    def encoder(self, precision: str, threads: int | None = None) -> Encoder:
        from tokenizers import Tokenizer

        from p3fusion.embedding.encoders.onnx_engine import OnnxEngine

        # Both libraries raise plain `Exception`s.
        try:
            windower = Windower(self.recipe, Tokenizer.from_file(str(self.folder / TOKENIZER)))
            return Encoder(windower, OnnxEngine(self.folder / graph_name(precision), threads))
        except Exception as error:
            raise P3Error(
                f"the converted model in {self.folder} cannot be loaded: {cause_of(error)}.\n"
                "Delete that folder, and run `p3fusion prepare` for this pair."
            ) from error

    def record_checksums(self) -> None:
        record_checksums(self.folder, [MANIFEST, *self.sizes])


def damaged_part(folder: Path, precision: str | None) -> Path | None:
    """What is missing or damaged, of the files that `precision` needs.

    With no precision, every byte of every file is read, even if it has passed before.
    """
    try:
        copy = Converted.read(folder)
    except (OSError, ValueError, KeyError, TypeError):
        return folder / MANIFEST
    for name, size in copy.sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            return folder / name
    checksums = recorded_checksums(folder)
    if checksums is None:
        # Version 0.1 recorded none. Where none can be, the slow check is left to `prepare`.
        if precision is None or os.access(folder, os.W_OK):
            if not _graphs_agree(copy):
                return folder
            copy.record_checksums()
        return None
    unused = set(copy.fidelities) - {copy.precision_for(precision)} if precision else ()
    skipped = [name(each) for each in unused for name in (graph_name, weights_name)]
    for name in (MANIFEST, *copy.sizes):
        if name in skipped:
            continue
        if not is_intact(folder / name, checksums.get(name), read_again=precision is None):
            return folder / name
    return None


def _graphs_agree(copy: Converted) -> bool:
    """The two graphs have weights of their own, so damage to either parts their vectors."""
    from p3fusion.embedding.encoders.samples import samples

    texts = samples()[1::2]
    try:
        vectors = [copy.encoder(each).encode(texts, "document") for each in copy.fidelities]
    except P3Error:
        return False
    return all(fidelity(each, vectors[0]) >= _AGREEMENT for each in vectors)
