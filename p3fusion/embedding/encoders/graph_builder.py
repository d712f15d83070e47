"""Adding operators and constants to an ONNX graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

# The first with fused attention and rotary embeddings.
OPSET = 23
# ONNX Runtime's own operators.
CONTRIB = "com.microsoft"
_CONTRIB_OPERATORS = {"DynamicQuantizeMatMul", "FusedMatMul", "MatMulIntegerToFloat"}

Operand = ir.Value | np.ndarray | list[int] | float | None


@dataclass(frozen=True)
class GraphBuilder:
    """Adds a node at the graph's end, or ahead of `anchor`. Numbers become its constants."""

    graph: ir.Graph
    anchor: ir.Node | None = None

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> ir.Value:
        inputs = [None if each is None else self.stored(each) for each in operands]
        domain = CONTRIB if operator in _CONTRIB_OPERATORS else ""
        node = ir.node(operator, inputs, attributes, domain=domain)
        if self.anchor is None:
            self.graph.append(node)
        else:
            self.graph.insert_before(self.anchor, node)
        return node.outputs[0]

    def stored(self, operand: Operand) -> ir.Value:
        if isinstance(operand, ir.Value):
            return operand
        array = np.asarray(operand)
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        tensor = ir.tensor(array)
        value = ir.val(f"stored_{len(self.graph.initializers)}", const_value=tensor)
        value.type, value.shape = ir.TensorType(tensor.dtype), ir.Shape(array.shape)
        self.graph.register_initializer(value)
        return value


def constant(value: ir.Value | None) -> np.ndarray | None:
    return None if value is None or value.const_value is None else value.const_value.numpy()
