"""Weights in 8 bits that no processor clips.

Without VNNI, x86 multiplies two neighbouring weights by inputs of up to 255, and adds the two in 16
bits. The sum fits if the weights add up to no more than 128, which costs far less than a whole bit.
"""

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from p3fusion.embedding.encoders.graph_builder import GraphBuilder
from p3fusion.embedding.encoders.onnx_engine import INPUT, PROBE_WIDTH
from p3fusion.fusion.vectors import Vectors


def steps(weights: Vectors) -> Vectors:
    """For each row, the unit in which no weight, and no sum of a pair, is beyond 127."""
    pairs = weights[:, :-1:2] + weights[:, 1::2]
    peaks: Vectors = np.maximum(abs(weights).max(axis=1), abs(pairs).max(axis=1, initial=0))
    return peaks / 127 + 1e-12


def saturation_probe() -> ir.Model:
    """A product that shows at load time whether a processor clips such weights after all."""
    shape = [PROBE_WIDTH, PROBE_WIDTH]
    rows = ir.val(INPUT, ir.DataType.UINT8, shape)
    graph = ir.Graph([rows], [], nodes=[], opset_imports={"": 21}, name="probe")
    sums = GraphBuilder(graph)("MatMulInteger", rows, _largest_weights())
    sums.type, sums.shape = ir.TensorType(ir.DataType.INT32), ir.Shape(shape)
    graph.outputs.append(sums)
    return ir.Model(graph, ir_version=10)


def _largest_weights() -> NDArray[np.int8]:
    """Each pair is 127 and 1, in either order, so that pairing them in any other way overflows."""
    large = np.random.default_rng(0).integers(2, size=(PROBE_WIDTH // 2, 1, PROBE_WIDTH))
    weights = np.where(large == np.arange(2)[:, None], 127, 1)
    return weights.reshape(PROBE_WIDTH, PROBE_WIDTH).astype(np.int8)
