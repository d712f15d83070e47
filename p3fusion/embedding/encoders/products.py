"""A graph's products with weights, and what flows into them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir

from p3fusion.embedding.encoders.graph_builder import constant
from p3fusion.embedding.encoders.onnx_engine import INPUT, open_session
from p3fusion.embedding.encoders.recipe import Window
from p3fusion.fusion.vectors import Vectors


@dataclass(frozen=True)
class Product:
    """One linear layer."""

    node: ir.Node
    weights: Vectors
    """(outputs, inputs)"""
    bias: Vectors | float
    output: ir.Value
    """With the bias added."""


@dataclass(frozen=True)
class Channels:
    """What the samples showed of one product's input, channel by channel."""

    mean: Vectors
    low: Vectors
    high: Vectors

    @property
    def unevenness(self) -> float:
        spread = self.high - self.low
        return float(spread.max() / (np.median(spread) + 1e-9))


def products_by_input(model: ir.Model) -> dict[ir.Value, list[Product]]:
    products = defaultdict(list)
    for node in model.graph:
        if node.op_type in ("MatMul", "FusedMatMul"):
            activation, weights = node.inputs[0], constant(node.inputs[1])
            if activation is not None and weights is not None and weights.ndim == 2:
                weights = weights if "transB" in node.attributes else weights.T
                products[activation].append(Product(node, weights, *_bias_after(node.outputs[0])))
    return products


def observe(graph: Path, windows: Sequence[Window]) -> dict[str, Channels]:
    """Run the samples, and summarise the input of every product."""
    model = ir.load(graph)
    inputs = list(products_by_input(model))
    model.graph.outputs.extend(inputs)
    tapped = graph.with_name("tapped.onnx")
    ir.save(model, tapped)
    session = open_session(tapped)
    tapped.unlink()
    names = [str(value.name) for value in inputs]
    seen = defaultdict(list)
    for window in windows if names else ():
        for name, found in zip(names, session.run(names, {INPUT: [window]}), strict=True):
            rows = found.reshape(-1, found.shape[-1])
            seen[name].append((rows.mean(axis=0), rows.min(axis=0), rows.max(axis=0)))
    lengths = np.array([len(window) for window in windows], dtype=np.float32)
    summary = {}
    for name, each in seen.items():
        means, lows, highs = np.array(each).swapaxes(0, 1)
        summary[name] = Channels(np.average(means, 0, lengths), lows.min(0), highs.max(0))
    return summary


def _bias_after(output: ir.Value) -> tuple[Vectors | float, ir.Value]:
    consumers = output.consumers()
    if len(consumers) == 1 and consumers[0].op_type == "Add":
        bias = constant(consumers[0].inputs[1])
        if bias is not None and bias.ndim == 1:
            return bias, consumers[0].outputs[0]
    return 0.0, output
