"""A member in training: its weights stay as they are, and a low-rank addition to them learns."""

from collections.abc import Iterator, Sequence

import torch
from torch.utils.checkpoint import checkpoint

from p3fusion.embedding.adapters import Adapter
from p3fusion.embedding.checkpoints import fetch
from p3fusion.embedding.encoders.recipe import Window
from p3fusion.embedding.encoders.reference import load_reference
from p3fusion.embedding.pairs import Member, Role
from p3fusion.training.objective import across_layers
from p3fusion.training.plan import Plan

# Padded tokens in one forward pass. A CPU gains nothing from large ones, and pays for the padding.
_CPU_TOKENS = 512
_GPU_TOKENS = 4096
# Kernels are compiled for each shape, so there should be few.
_WIDTH_STEP = 8
# Activations kept for the backward pass. Past this many bytes they are computed again instead.
_KEPT_BYTES = 3e9
# A layer keeps about three numbers for each of its outputs.
_KEPT_PER_OUTPUT = 3


class _LowRank(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear, rank: int, chance: torch.Generator) -> None:
        super().__init__()
        self.layer = layer
        down = torch.randn(rank, layer.in_features, generator=chance) / layer.in_features**0.5
        self.down = torch.nn.Parameter(down)
        self.up = torch.nn.Parameter(torch.zeros(layer.out_features, rank))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        rows = states.flatten(0, -2)
        narrow = rows @ self.down.T.to(rows.dtype)
        result: torch.Tensor = self.layer(rows).addmm_(narrow, self.up.T.to(rows.dtype))
        return result.view(*states.shape[:-1], -1)


class Learner(torch.nn.Module):
    """Starts out giving exactly the member's vectors."""

    def __init__(self, member: Member, plan: Plan, device: str, dtype: torch.dtype) -> None:
        super().__init__()
        reference = load_reference(member, fetch(member))
        self.model = reference.model.requires_grad_(False).to(dtype)
        transformer = self.model.transformer
        # The fused kernels' backward pass is slow on a CPU, and has given NaN under cuDNN.
        transformer.set_attn_implementation("eager")
        chance = torch.Generator().manual_seed(0)
        self._layers = {
            name: _LowRank(layer, plan.rank, chance)
            for name, layer in transformer.named_modules()
            # No pooling reads the pooler, whose weights may be random.
            if isinstance(layer, torch.nn.Linear) and not name.startswith("pooler.")
        }
        for name, layer in self._layers.items():
            transformer.set_submodule(name, layer)
        self.to(device)
        self._device = device
        self._windower, self._padding = reference.windower, reference.padding
        self._lengths = {"query": plan.query_tokens, "document": plan.code_tokens}
        outputs = sum(len(layer.up) for layer in self._layers.values())
        self._kept_tokens = _KEPT_BYTES / (_KEPT_PER_OUTPUT * outputs * dtype.itemsize)

    def forward(self, texts: Sequence[str], role: Role) -> torch.Tensor:
        """Unit vectors of the texts' opening tokens."""
        windows = [self._opening(text, role) for text in texts]
        order = sorted(range(len(windows)), key=lambda i: -len(windows[i]))
        pooled, tokens = [], 0
        for ids, mask in self._batches([windows[i] for i in order]):
            inputs = ids.to(self._device), mask.to(self._device)
            tokens += ids.numel()
            if tokens <= self._kept_tokens:
                pooled.append(self.model(*inputs))
            else:
                pooled.append(checkpoint(self.model, *inputs, use_reentrant=False))
        return across_layers(torch.cat(pooled).float())[torch.tensor(order).argsort()]

    def adapter(self) -> Adapter:
        return Adapter(
            {
                name: (layer.up.numpy(force=True), layer.down.numpy(force=True))
                for name, layer in self._layers.items()
            }
        )

    def _opening(self, text: str, role: Role) -> Window:
        window, closing = self._windower(text, role)[0], self._windower.recipe.closing
        return [*window[: min(len(window), self._lengths[role]) - len(closing)], *closing]

    def _batches(self, longest_first: list[Window]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Padded ids, and their mask."""
        budget = _CPU_TOKENS if self._device == "cpu" else _GPU_TOKENS
        while longest_first:
            width = -(-len(longest_first[0]) // _WIDTH_STEP) * _WIDTH_STEP
            size = max(1, budget // width)
            batch, longest_first = longest_first[:size], longest_first[size:]
            ids = torch.tensor([each + [self._padding] * (width - len(each)) for each in batch])
            lengths = torch.tensor([[len(each)] for each in batch])
            yield ids, (torch.arange(width) < lengths).long()
