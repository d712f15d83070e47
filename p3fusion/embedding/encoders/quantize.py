"""Rewrites a graph's weight products in 8 bits, without the damage that plain int8 does.

A transformer's activations have a few channels, and a few tokens, far larger than the rest; one
8-bit scale for all of them rounds the rest away. So each product's input is centred and evened out
by channel, with the inverse folded into its weights and bias, and the bias also cancels the mean
error of the rounded weights.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from p3fusion.embedding.encoders.graph_builder import CONTRIB, GraphBuilder, constant
from p3fusion.embedding.encoders.products import Channels, Product, products_by_input
from p3fusion.embedding.encoders.rounding import steps
from p3fusion.fusion.vectors import Vectors


@dataclass(frozen=True)
class _Evening:
    """How far an input's channels are evened out."""

    migration: float
    """How much of a channel's range moves into the weights (SmoothQuant's alpha)."""
    quiet_floor: float
    """A channel that was quiet in the samples counts as this much of the median one."""


_AS_ONE = _Evening(migration=0.6, quiet_floor=0.5)
# These channels are seldom active, so the samples say less about them.
_BY_TOKEN = _Evening(migration=0.4, quiet_floor=1)


@dataclass(frozen=True)
class _Rounded:
    """A product in 8 bits, for an input that was evened out."""

    weights: np.ndarray
    """(inputs, outputs)"""
    steps: Vectors
    bias: Vectors


def quantize(graph: Path, seen: dict[str, Channels], spared: Collection[str]) -> ir.Model:
    """The graph with every weight product in 8 bits, but for those of the spared inputs."""
    model = ir.load(graph)
    model.graph.opset_imports[CONTRIB] = 1
    named = [(str(value.name), products) for value, products in products_by_input(model).items()]
    for name, products in named:
        if name not in spared:
            _rewrite(GraphBuilder(model.graph, products[0].node), products, seen[name])
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)
    return model


def _rewrite(add: GraphBuilder, products: list[Product], seen: Channels) -> None:
    outputs = sum(len(product.weights) for product in products)
    # After the feed-forward activation, values sit near zero and it is whole tokens that stand out.
    by_token = len(seen.mean) > outputs
    evening = _BY_TOKEN if by_token else _AS_ONE
    centre = np.zeros_like(seen.mean) if by_token else seen.mean
    reach = np.maximum(seen.high - centre, centre - seen.low)
    reach = np.maximum(reach, evening.quiet_floor * np.median(reach)) + 1e-6
    squares = sum(np.einsum("oi,oi->i", each.weights, each.weights) for each in products)
    sizes = np.sqrt(squares / outputs) + 1e-6
    scale = reach**evening.migration / sizes ** (1 - evening.migration)

    evened = _evened(add, products, centre, scale)
    for product in products:
        rounded = _rounded(product, seen.mean, centre, scale)
        result = (_scaled_by_token if by_token else _scaled_as_one)(add, evened, rounded)
        result.type, result.shape = product.output.type, product.output.shape
        product.output.replace_all_uses_with(result, replace_graph_outputs=True)


def _evened(
    add: GraphBuilder, products: list[Product], centre: Vectors, scale: Vectors
) -> ir.Value:
    """The products' input, less `centre` and over `scale`."""
    source = products[0].node.inputs[0]
    assert source is not None
    norm = source.producer()
    # A layer norm that feeds nothing else does this at no cost.
    if norm and norm.op_type == "LayerNormalization" and len(source.uses()) == len(products):
        state, gain, shift, *_ = *norm.inputs, None
        gains, shifts = constant(gain), constant(shift) if shift else 0
        if gains is not None and shifts is not None:
            operands = state, gains / scale, (shifts - centre) / scale
            return add(norm.op_type, *operands, **norm.attributes)
    return add("Mul", add("Sub", source, centre) if centre.any() else source, 1 / scale)


def _rounded(product: Product, mean: Vectors, centre: Vectors, scale: Vectors) -> _Rounded:
    weights = product.weights * scale
    step = steps(weights)
    weights /= step[:, None]
    np.rint(weights, out=weights)
    # The mean input then gives exactly what it gave before.
    bias = product.bias + product.weights @ mean - weights @ ((mean - centre) / scale) * step
    return _Rounded(np.ascontiguousarray(weights.astype(np.int8).T), step, bias)


def _scaled_as_one(add: GraphBuilder, rows: ir.Value, product: _Rounded) -> ir.Value:
    zero = np.zeros((), np.int8)
    return add("DynamicQuantizeMatMul", rows, product.weights, product.steps, zero, product.bias)


def _scaled_by_token(add: GraphBuilder, rows: ir.Value, product: _Rounded) -> ir.Value:
    """Each token's own range is spread over all 256 values."""
    below = add("Relu", add("Neg", add("ReduceMin", rows, [-1])))
    above = add("Max", add("ReduceMax", rows, [-1]), 1e-9)
    step = add("Div", add("Add", above, below), 255.0)
    zero = add("Round", add("Div", below, step))
    operands = rows, step, add("Cast", zero, to=ir.DataType.UINT8)
    rounded = add("QuantizeLinear", *operands, axis=-1, block_size=len(product.weights))
    zeros = np.zeros((), np.uint8), np.zeros((), np.int8)
    sums = add("MatMulIntegerToFloat", rounded, product.weights, 1.0, product.steps, *zeros)
    # The kernel takes one zero point for all tokens, so theirs are taken out afterwards.
    sums = add("Sub", sums, add("Mul", zero, product.weights.sum(0, np.int32) * product.steps))
    return add("Add", add("Mul", sums, step), product.bias)
