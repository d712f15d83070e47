"""The steps from which a known family's graph is written, straight from its weights.

That takes a hundredth of the time of torch's exporter, and the graphs run faster. A model that
departs from its family in a way that is not read here fails its check, and is exported instead.
"""

from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from p3fusion.embedding.encoders.graph_builder import CONTRIB, OPSET, GraphBuilder, Operand
from p3fusion.embedding.encoders.onnx_engine import INPUT
from p3fusion.embedding.encoders.reference import Reference


class Family:
    """Writes one model's graph. A state is (1, tokens, width)."""

    activation_field: str
    epsilon_field: str

    def __init__(self, reference: Reference, pools_first_token: bool) -> None:
        self.transformer = reference.model.transformer
        self.config = self.transformer.config
        self.window = reference.windower.recipe.window
        self.pools_first_token = pools_first_token
        self._shallower = reference.model.shallower
        self._weights = self.transformer.state_dict()
        self.ids = ir.val(INPUT, ir.DataType.INT64, [1, "tokens"])
        opsets = {"": OPSET, CONTRIB: 1}
        graph = ir.Graph([self.ids], [], nodes=[], opset_imports=opsets, name="encoder")
        self.add = GraphBuilder(graph)
        self.length = self.add("Shape", self.ids, start=1)

    def model(self) -> ir.Model:
        *states, last = self.states()
        chosen = [*(states[layer] for layer in self._shallower), last]
        pooled = self.add("Concat", *map(self._pooled, chosen), axis=1)
        pooled.type = ir.TensorType(ir.DataType.FLOAT)
        self.add.graph.outputs.append(pooled)
        return ir.Model(self.add.graph, ir_version=11)

    def states(self) -> Iterator[ir.Value]:
        """The embeddings, then each layer's output."""
        raise NotImplementedError

    def weight(self, module: str) -> np.ndarray:
        return np.asarray(self._weights[f"{module}.weight"])

    def linear(self, state: ir.Value, module: str, part: int = 0, parts: int = 1) -> ir.Value:
        """The module's output, or one of its equal parts."""
        weight = np.split(self.weight(module), parts)[part]
        product = self.add("FusedMatMul", state, weight, transB=1)
        bias = self._bias(module)
        return product if bias is None else self.add("Add", product, np.split(bias, parts)[part])

    def norm(self, state: ir.Value, module: str) -> ir.Value:
        operands = state, self.weight(module), self._bias(module)
        epsilon = float(getattr(self.config, self.epsilon_field))
        return self.add("LayerNormalization", *operands, epsilon=epsilon)

    def attention(self, *operands: ir.Value) -> ir.Value:
        heads = self.config.num_attention_heads
        return self.add("Attention", *operands, q_num_heads=heads, kv_num_heads=heads)

    def first(self, rows: Operand, count: Operand) -> ir.Value:
        return self.add("Slice", rows, [0], count, [1])

    def _bias(self, module: str) -> np.ndarray | None:
        bias = self._weights.get(f"{module}.bias")
        return None if bias is None else np.asarray(bias)

    def _pooled(self, state: ir.Value) -> ir.Value:
        if self.pools_first_token:
            return self.first(state, [1])
        return self.add("ReduceMean", state, [1])
