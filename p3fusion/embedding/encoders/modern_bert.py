"""The graph of ModernBERT, in most of whose layers a token attends only to those near it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import onnx_ir as ir

from p3fusion.embedding.encoders.family import Family

_GLOBAL = "full_attention"
# Tokens that share one stretch of neighbours. Fewer would spend more on copying them.
_BLOCK = 48
# Far enough to weigh nothing. With an infinity, ONNX Runtime's attention is a third slower.
_MASKED = -1e9


class ModernBert(Family):
    activation_field = "hidden_activation"
    epsilon_field = "norm_eps"

    @property
    def _reach(self) -> int:
        return int(self.config.local_attention // 2)

    def states(self) -> Iterator[ir.Value]:
        add = self.add
        state = add("Gather", self.weight("embeddings.tok_embeddings"), self.ids)
        state = self.norm(state, "embeddings.norm")
        kinds = self.config.layer_types[: len(self.transformer.layers)]
        for number, kind in enumerate(kinds):
            yield state
            layer = f"layers.{number}"
            sources = targets = self.norm(state, f"{layer}.attn_norm") if number else state
            if needed := self._tokens_needed(kinds[number + 1 :]):
                state, targets = self.first(state, [needed]), self.first(sources, [needed])
            query, key, value = (
                self.linear(rows, f"{layer}.attn.Wqkv", part, 3)
                for part, rows in enumerate((targets, sources, sources))
            )
            query, key = self._rotated(query, kind), self._rotated(key, kind)
            if kind == _GLOBAL:
                attended = self.attention(query, key, value)
            elif needed:
                mask = self._mask(self._places(query), self._places(key))
                attended = self.attention(query, key, value, mask)
            else:
                attended = self._attention_by_blocks(query, key, value)
            state = add("Add", state, self.linear(attended, f"{layer}.attn.Wo"))
            state = add("Add", state, self._feed_forward(state, layer))
        yield self.norm(state, "final_norm")

    def _tokens_needed(self, later: list[str]) -> int | None:
        """How many tokens can still reach the pooled one through the later layers, if not all."""
        if self.pools_first_token and _GLOBAL not in later:
            return 1 + len(later) * self._reach
        return None

    def _feed_forward(self, state: ir.Value, layer: str) -> ir.Value:
        normed = self.norm(state, f"{layer}.mlp_norm")
        hidden, gate = (self.linear(normed, f"{layer}.mlp.Wi", part, 2) for part in (0, 1))
        return self.linear(self.add("Mul", self.add("Gelu", hidden), gate), f"{layer}.mlp.Wo")

    def _rotated(self, state: ir.Value, kind: str) -> ir.Value:
        operands = state, *self._rotations[kind], self._places(state)
        return self.add("RotaryEmbedding", *operands, num_heads=self.config.num_attention_heads)

    @cached_property
    def _rotations(self) -> dict[str, list[ir.Value]]:
        """For each kind of layer, the cosines and sines of every place."""
        size = self.config.hidden_size // self.config.num_attention_heads
        tables = {}
        for kind in dict.fromkeys(self.config.layer_types):
            base = self.config.rope_parameters[kind]["rope_theta"]
            angles = np.outer(np.arange(self.window), base ** -(np.arange(0, size, 2) / size))
            tables[kind] = [self.add.stored(each(angles)) for each in (np.cos, np.sin)]
        return tables

    def _attention_by_blocks(self, query: ir.Value, key: ir.Value, value: ir.Value) -> ir.Value:
        """Blocks of tokens as a batch, so that the cost grows only in step with the length."""
        add, width = self.add, self.config.hidden_size
        own, neighbours, mask = self._blocks
        batches = (
            add("Gather", add("Squeeze", rows, [0]), places)
            for rows, places in ((query, own), (key, neighbours), (value, neighbours))
        )
        joined = add("Reshape", self.attention(*batches, mask), [1, -1, width])
        return self.first(joined, self.length)

    @cached_property
    def _blocks(self) -> tuple[ir.Value, ir.Value, ir.Value]:
        """Each block's places and its neighbours', both kept within the window, and its mask."""
        add, length = self.add, self.length
        last = add("Sub", length, [1])
        # Blocks gain nothing until a window is much longer than a token's reach.
        is_long = add("Greater", length, [2 * self._reach + 2 * _BLOCK])
        count = add("Where", is_long, add("Div", length, [_BLOCK]), [1])
        size = add("Add", add("Div", last, count), [1])
        span = add("Min", add("Add", size, [2 * self._reach]), length)
        starts = add("Mul", add("Transpose", self._counted(count)), size)
        earliest = add("Min", add("Sub", starts, [self._reach]), add("Sub", length, span))
        own = add("Min", add("Add", starts, self._counted(size)), last)
        neighbours = add("Add", add("Max", earliest, [0]), self._counted(span))
        return own, neighbours, self._mask(own, neighbours)

    def _mask(self, targets: ir.Value, sources: ir.Value) -> ir.Value:
        """From places (blocks, targets) and (blocks, sources): (blocks, 1, targets, sources)."""
        add = self.add
        apart = add("Sub", add("Unsqueeze", targets, [1, 3]), add("Unsqueeze", sources, [1, 2]))
        return add("Where", add("Greater", add("Abs", apart), [self._reach]), _MASKED, 0.0)

    def _places(self, state: ir.Value) -> ir.Value:
        return self._counted(self.add("Shape", state, start=1, end=2))

    def _counted(self, count: ir.Value) -> ir.Value:
        """0, 1, 2 and so on, as (1, count)."""
        return self.first(np.arange(self.window)[None], count)
