"""Converts a checkpoint to ONNX, keeping only the graphs that match the reference."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import onnx_ir as ir

from p3fusion.embedding.encoders.converted import MANIFEST, TOKENIZER, graph_name, weights_name
from p3fusion.embedding.encoders.graphs import Unusable, exported_graph, written_graph
from p3fusion.embedding.encoders.onnx_engine import PROBE, OnnxEngine
from p3fusion.embedding.encoders.products import observe
from p3fusion.embedding.encoders.quantize import quantize
from p3fusion.embedding.encoders.recipe import Window
from p3fusion.embedding.encoders.reference import Reference, load_reference
from p3fusion.embedding.encoders.rounding import saturation_probe
from p3fusion.embedding.encoders.samples import samples
from p3fusion.embedding.encoders.torch_engine import TorchEngine
from p3fusion.embedding.pairs import Member
from p3fusion.errors import cause_of
from p3fusion.fusion.vectors import Vectors, fidelity, unit_rows

# The consensus doubles a member's error, and fused vectors must keep a fidelity of 0.99.
_INT8_FIDELITY = 0.995
# Shares of the products left in fp32, most uneven inputs first, until int8 is faithful.
_SPARED_SHARES = (0, 0.125, 0.25, 0.5)
# Rounding moves a unit vector by about 1e-6; a wrongly traced graph moves it by 1e-2 or more.
_FP32_TOLERANCE = 1e-3
# The start of each sample shows a product's channels as well as all of it does.
_FITTING_TOKENS = 32
_FITTING_WINDOWS = 7


def convert(member: Member, checkpoint: Path, folder: Path) -> None:
    reference = load_reference(member, checkpoint)
    texts = samples()
    fitting, checking = _fitting(reference, texts[::2]), _windows(reference, texts[1::2])

    ir.save(saturation_probe(), folder / PROBE)
    fidelities, problem = {}, None
    try:
        exact = _write_fp32(reference, folder, checking)
    except Unusable as error:
        problem = str(error)
    else:
        fidelities["fp32"] = 1.0
        if score := _write_int8(folder, fitting, checking, exact):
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


def _fitting(reference: Reference, texts: list[str]) -> list[Window]:
    """The start of every text, strung into windows of which each is half as long as the last."""
    recipe = reference.windower.recipe
    windows = [reference.windower(text, "document")[0] for text in texts]
    body = [token for each in windows for token in each[len(recipe.opening) : -1][:_FITTING_TOKENS]]
    room = recipe.window - len(recipe.opening) - len(recipe.closing)
    pieces = (body[len(body) >> n + 1 : len(body) >> n] for n in range(_FITTING_WINDOWS))
    return [recipe.opening + piece[:room] + recipe.closing for piece in pieces]


def _write_fp32(reference: Reference, folder: Path, windows: list[Window]) -> Vectors:
    """Write a graph that matches the reference, and give its vectors of the windows."""
    compared = _of_every_scale(windows)
    expected = TorchEngine(reference)([windows[i] for i in compared])

    def checked(model: ir.Model) -> Vectors:
        graph = _save(model, folder, "fp32")
        try:
            found = OnnxEngine(graph)(windows)
        except Exception as error:
            raise Unusable(f"ONNX Runtime cannot run it ({cause_of(error)})") from error
        if abs(unit_rows(found[compared]) - unit_rows(expected)).max() < _FP32_TOLERANCE:
            return found
        raise Unusable("its exported graph gives other vectors")

    with suppress(Unusable):
        return checked(written_graph(reference))
    return checked(exported_graph(reference, windows[0]))


def _of_every_scale(longest_first: list[Window]) -> list[int]:
    """The full window, the empty one, and between them one for every fourfold step in length."""
    chosen = [0]
    for place, window in enumerate(longest_first):
        if 4 * len(window) <= len(longest_first[chosen[-1]]) or window is longest_first[-1]:
            chosen.append(place)
    return chosen


def _write_int8(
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
