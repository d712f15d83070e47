"""The graph of BERT and RoBERTa."""

from collections.abc import Iterator

import onnx_ir as ir

from p3fusion.embedding.encoders.family import Family


class Bert(Family):
    activation_field = "hidden_act"
    epsilon_field = "layer_norm_eps"

    def states(self) -> Iterator[ir.Value]:
        add = self.add
        # RoBERTa numbers its positions from just after the padding index.
        start = self.config.pad_token_id + 1 if self.config.model_type == "roberta" else 0
        positions = self.weight("embeddings.position_embeddings")[None, start : start + self.window]
        positions = positions + self.weight("embeddings.token_type_embeddings")[0]
        words = add("Gather", self.weight("embeddings.word_embeddings"), self.ids)
        state = add("Add", words, self.first(positions, self.length))
        state = self.norm(state, "embeddings.LayerNorm")
        yield state
        for number in range(len(self.transformer.encoder.layer)):
            layer = f"encoder.layer.{number}"
            names = (f"{layer}.attention.self.{name}" for name in ("query", "key", "value"))
            attended = self.attention(*(self.linear(state, name) for name in names))
            state = self._output(attended, state, f"{layer}.attention.output")
            hidden = add("Gelu", self.linear(state, f"{layer}.intermediate.dense"))
            state = self._output(hidden, state, f"{layer}.output")
            yield state

    def _output(self, hidden: ir.Value, state: ir.Value, module: str) -> ir.Value:
        summed = self.add("Add", self.linear(hidden, f"{module}.dense"), state)
        return self.norm(summed, f"{module}.LayerNorm")
