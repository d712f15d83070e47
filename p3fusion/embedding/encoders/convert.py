"""Converts a checkpoint to ONNX, keeping only the graphs that match the reference.

Runs as a process of its own (see `model_cache`), so that torch stays out of the caller's.
"""

import json
import pickle
import sys
from dataclasses import asdict
from pathlib import Path

import onnx_ir as ir
import torch

from p3fusion.embedding.encoders.converted import MANIFEST, TOKENIZER, graph_name, weights_name
from p3fusion.embedding.encoders.onnx_engine import INPUT, PROBE, OnnxEngine
from p3fusion.embedding.encoders.quantize import observe, quantize, saturation_probe
from p3fusion.embedding.encoders.recipe import Window
from p3fusion.embedding.encoders.reference import Reference, load_reference
from p3fusion.embedding.encoders.samples import samples
from p3fusion.embedding.encoders.torch_engine import TorchEngine
from p3fusion.embedding.pairs import Member
from p3fusion.errors import P3Error, cause_of
from p3fusion.fusion.vectors import Vectors, fidelity, unit_rows

# The consensus doubles a member's error, and fused vectors must keep a fidelity of 0.99.
_INT8_FIDELITY = 0.995
# Shares of the products left in fp32, most uneven inputs first, until int8 is faithful.
_SPARED_SHARES = (0, 0.125, 0.25, 0.5)
# Rounding moves a unit vector by about 1e-6; a wrongly traced graph moves it by 1e-2 or more.
_FP32_TOLERANCE = 1e-3
# The first with fused attention and rotary embeddings.
_OPSET = 23


def convert(member: Member, checkpoint: Path, folder: Path) -> None:
    reference = load_reference(member, checkpoint)
    texts = samples()
    fitting, checking = _windows(reference, texts[::2]), _windows(reference, texts[1::2])
    expected = TorchEngine(reference)(checking)

    ir.save(saturation_probe(), folder / PROBE)
    fidelities = {}
    problem = _export(reference, folder, checking, expected)
    if problem is None:
        fidelities["fp32"] = 1.0
        if score := _quantize(folder, fitting, checking, expected):
            fidelities["int8"] = score
    for precision in {"fp32", "int8"} - set(fidelities):
        for name in (graph_name(precision), weights_name(precision)):
            (folder / name).unlink(missing_ok=True)

    reference.tokenizer.save(str(folder / TOKENIZER), pretty=False)
    manifest = {
        "model": member.model,
        "recipe": asdict(reference.windower.recipe),
        "fidelities": fidelities,
        "problem": problem,
        "sizes": {file.name: file.stat().st_size for file in folder.iterdir()},
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1))


def _windows(reference: Reference, texts: list[str]) -> list[Window]:
    """Windows of every length, since a graph can be right for some and wrong for others."""
    windower = reference.windower
    windows = [window for text in ["", *texts] for window in windower(text, "document")]
    recipe = windower.recipe
    body = [token for each in windows for token in each[len(recipe.opening) : -1]] * recipe.window
    longest = (recipe.opening + body)[: recipe.window - len(recipe.closing)] + recipe.closing
    return sorted([longest, *windows], key=len, reverse=True)


def _export(
    reference: Reference, folder: Path, windows: list[Window], expected: Vectors
) -> str | None:
    """Write the fp32 graph. Gives the reason if it cannot be used."""
    try:
        program = torch.onnx.export(
            reference.model,
            (torch.tensor([windows[0]]),),
            input_names=[INPUT],
            dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
            opset_version=_OPSET,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        return f"torch cannot export it ({type(error).__name__})"
    assert program is not None
    graph = _save(program.model, folder, "fp32")
    try:
        found = OnnxEngine(graph)(windows)
    except Exception as error:
        return f"ONNX Runtime cannot run it ({cause_of(error)})"
    distance = abs(unit_rows(found) - unit_rows(expected)).max()
    return None if distance < _FP32_TOLERANCE else "its exported graph gives other vectors"


def _quantize(
    folder: Path, fitting: list[Window], checking: list[Window], expected: Vectors
) -> float | None:
    """Write the fastest faithful int8 graph, if there is one, and give its fidelity."""
    source = folder / graph_name("fp32")
    seen = observe(source, fitting)
    worst_first = sorted(seen, key=lambda name: -seen[name].unevenness)
    for share in _SPARED_SHARES:
        model = quantize(source, seen, spared=worst_first[: int(share * len(seen))])
        score = fidelity(OnnxEngine(_save(model, folder, "int8"))(checking), expected)
        if score >= _INT8_FIDELITY:
            return score
    return None


def _save(model: ir.Model, folder: Path, precision: str) -> Path:
    for node in model.graph:
        # The exporter's stack traces name this machine's paths, and slow every load.
        node.metadata_props.clear()
    # Weights in a file of their own are mapped, not parsed, so a query reads only what it needs.
    ir.save(model, folder / graph_name(precision), external_data=weights_name(precision))
    return folder / graph_name(precision)


if __name__ == "__main__":
    member, checkpoint, folder = pickle.load(sys.stdin.buffer)
    try:
        convert(member, checkpoint, folder)
    except P3Error as error:
        sys.exit(f"\n{error.args[-1]}")
