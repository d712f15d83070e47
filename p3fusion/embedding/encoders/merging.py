"""Adds a member's adapter to its weights, after which it costs nothing to run."""

from typing import Any

import torch

from p3fusion.embedding import artifacts
from p3fusion.embedding.adapters import Adapter


def merge_adapter(transformer: Any, adapter: str | None) -> None:
    """Merge the adapter with this hash, if there is one."""
    if adapter is None:
        return
    for name, (up, down) in Adapter.from_bytes(artifacts.read(adapter)).factors.items():
        weight = transformer.get_parameter(f"{name}.weight")
        weight.data = weight.data + torch.from_numpy(up @ down).view_as(weight)
