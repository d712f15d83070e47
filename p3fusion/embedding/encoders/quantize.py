"""Rewrites a graph's weight products in 8 bits, without the damage that plain int8 does.

A transformer's activations have a few channels, and a few tokens, far larger than the rest; one
8-bit scale for all of them rounds the rest away. So each product's input is centred and evened out
by channel, with the inverse folded into its weights and bias, and the bias also cancels the mean
error of the rounded weights.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from p3fusion.embedding.encoders.onnx_engine import INPUT, PROBE_WIDTH, open_session
from p3fusion.embedding.encoders.recipe import Window
from p3fusion.fusion.vectors import Vectors

# How much of a channel's range moves from the activations into the weights (SmoothQuant's alpha).
_MIGRATION = 0.6
# A channel that was quiet in the samples may not be elsewhere, so none is boosted past this.
_QUIET_FLOOR = 0.5
_CONTRIB = "com.microsoft"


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


def observe(graph: Path, windows: Sequence[Window]) -> dict[str, Channels]:
    """Run the samples, and summarise the input of every weight product."""
    model = ir.load(graph)
    inputs = list(_products(model))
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
    lengths = [len(window) for window in windows]
    summary = {}
    for name, each in seen.items():
        means, lows, highs = np.array(each).swapaxes(0, 1)
        summary[name] = Channels(np.average(means, 0, lengths), lows.min(0), highs.max(0))
    return summary


def quantize(graph: Path, seen: dict[str, Channels], spared: Collection[str]) -> ir.Model:
    """The graph with every weight product in 8 bits, but for those of the spared inputs."""
    model = ir.load(graph)
    model.graph.opset_imports[_CONTRIB] = 1
    named = [(str(value.name), products) for value, products in _products(model).items()]
    for name, products in named:
        if name not in spared:
            _rewrite(model.graph, products, seen[name])
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)
    return model


def saturation_probe() -> ir.Model:
    """One product with the largest 8-bit weights, which shows at load time if a processor clips."""
    shape = [PROBE_WIDTH, PROBE_WIDTH]
    rows = ir.val(INPUT, ir.DataType.UINT8, shape)
    weights = ir.val("weights", const_value=ir.tensor(np.full(shape, 127, dtype=np.int8)))
    sums = ir.val("sums", ir.DataType.INT32, shape)
    nodes = [ir.node("MatMulInteger", [rows, weights], outputs=[sums])]
    graph = ir.Graph(
        [rows], [sums], nodes=nodes, initializers=[weights], opset_imports={"": 21}, name="probe"
    )
    return ir.Model(graph, ir_version=10)


def _products(model: ir.Model) -> dict[ir.Value, list[ir.Node]]:
    """The products of an activation and a weight matrix, grouped by the activation."""
    products = defaultdict(list)
    for node in model.graph:
        if node.op_type == "MatMul":
            activation, weights = node.inputs[0], _constant(node.inputs[1])
            if activation is not None and weights is not None and weights.ndim == 2:
                products[activation].append(node)
    return products


def _rewrite(graph: ir.Graph, products: list[ir.Node], seen: Channels) -> None:
    add = _Builder(graph, products[0])
    matrices = [np.asarray(_constant(product.inputs[1])) for product in products]
    joined = np.hstack(matrices)
    # After the feed-forward activation, values sit near zero and it is whole tokens that stand out.
    by_token = joined.shape[0] > joined.shape[1]
    centre = np.zeros_like(seen.mean) if by_token else seen.mean
    reach = np.maximum(seen.high - centre, centre - seen.low)
    reach = np.maximum(reach, _QUIET_FLOOR * np.median(reach)) + 1e-6
    scale = reach**_MIGRATION / (np.sqrt((joined**2).mean(axis=1)) + 1e-6) ** (1 - _MIGRATION)

    source = products[0].inputs[0]
    evened = add("Mul", source if by_token else add("Sub", source, centre), 1 / scale)
    if by_token:
        peaks = add("Add", add("ReduceMax", add("Abs", evened), np.array([-1])), np.array(1e-9))
        evened = add("Div", evened, peaks)
    for product, matrix in zip(products, matrices, strict=True):
        scaled = matrix * scale[:, None]
        step = np.abs(scaled).max(axis=0) / 127 + 1e-12
        rounded = np.round(scaled / step).astype(np.int8)
        output, bias = _with_bias(product)
        bias = bias + centre @ matrix + ((seen.mean - centre) / scale) @ (scaled - rounded * step)
        operands = (evened, rounded, step, np.zeros(len(step), dtype=np.int8))
        if by_token:
            unscaled = add("DynamicQuantizeMatMul", *operands, domain=_CONTRIB)
            result = add("Add", add("Mul", unscaled, peaks), bias)
        else:
            result = add("DynamicQuantizeMatMul", *operands, bias, domain=_CONTRIB)
        result.type, result.shape = output.type, output.shape
        output.replace_all_uses_with(result, replace_graph_outputs=True)


def _with_bias(product: ir.Node) -> tuple[ir.Value, Vectors]:
    """The product's output after its bias has been added, and that bias."""
    output = product.outputs[0]
    consumers = output.consumers()
    if len(consumers) == 1 and consumers[0].op_type == "Add":
        bias = _constant(consumers[0].inputs[1])
        if bias is not None and bias.ndim == 1:
            return consumers[0].outputs[0], bias
    return output, np.zeros(1)


def _constant(value: ir.Value | None) -> Vectors | None:
    return None if value is None or value.const_value is None else value.const_value.numpy()


@dataclass(frozen=True)
class _Builder:
    """Adds nodes to a graph ahead of one of its own; arrays become its constants."""

    graph: ir.Graph
    anchor: ir.Node

    def __call__(
        self, operator: str, *operands: ir.Value | np.ndarray | None, domain: str = ""
    ) -> ir.Value:
        inputs = [self._stored(each) if isinstance(each, np.ndarray) else each for each in operands]
        node = ir.node(operator, inputs, domain=domain)
        self.graph.insert_before(self.anchor, node)
        return node.outputs[0]

    def _stored(self, array: np.ndarray) -> ir.Value:
        tensor = ir.tensor(array.astype(np.float32) if array.dtype.kind == "f" else array)
        value = ir.val(f"int8_{len(self.graph.initializers)}", const_value=tensor)
        value.type, value.shape = ir.TensorType(tensor.dtype), ir.Shape(array.shape)
        self.graph.register_initializer(value)
        return value
