"""What the host does to feed a GPU, timed without one: the forward pass is left out on both sides.

python -m benchmarks.speed.host TREE [--pair NAME]

Times are of CPU, on all cores together, so they show neither overlap nor parallel tokenising.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from sentence_transformers import SentenceTransformer

from benchmarks.speed.corpus import sample_chunks
from benchmarks.speed.pairs import NAMES, timed_pair
from p3fusion.embedding.checkpoints import fetch
from p3fusion.embedding.encoders import Encoder, torch_engine
from p3fusion.embedding.encoders.reference import load_reference
from p3fusion.embedding.pairs import Member

PEER_BATCH = 128

Embed = Callable[[list[str]], object]


class Absent(torch.nn.Module):
    """Stands in for a model, and keeps the mask of each batch."""

    def __init__(self) -> None:
        super().__init__()
        self.masks: list[torch.Tensor] = []
        self.width = 0

    def forward(self, _: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        self.masks.append(mask)
        return torch.ones(len(mask), 1, self.width)


def ours(member: Member, absent: Absent) -> Embed:
    reference = replace(load_reference(member, fetch(member)), model=absent)
    absent.width = reference.windower.recipe.width
    with patch.object(torch_engine, "_CPU_TOKENS", torch_engine._GPU_TOKENS):
        engine = torch_engine.TorchEngine(reference)
    return partial(Encoder(reference.windower, engine).encode, role="document")


def theirs(member: Member, absent: Absent) -> Embed:
    model = SentenceTransformer(str(fetch(member)), device="cpu")
    model.max_seq_length = min(model.max_seq_length, 512)
    absent.width = model.get_embedding_dimension()
    model.forward = lambda batch, **_: {
        "sentence_embedding": absent(batch["input_ids"], batch["attention_mask"])[:, 0]
    }
    return partial(model.encode, batch_size=PEER_BATCH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--pair", choices=NAMES, default="layouts")
    parser.add_argument("--chunks", type=int, default=4096)
    options = parser.parse_args()
    texts = sample_chunks(options.tree, options.chunks)
    print(f"{options.pair}: {len(texts):,} chunks")
    for name, side in (("p3fusion", ours), ("sentence-transformers", theirs)):
        absent, seconds = Absent(), 0.0
        for member in timed_pair(options.pair).members:
            embed = side(member, absent)
            start = time.process_time()
            embed(texts)
            seconds += time.process_time() - start
        tokens = sum(int(mask.sum()) for mask in absent.masks)
        padded = sum(mask.numel() for mask in absent.masks)
        print(
            f"{name:<22}{seconds:>6.2f} s{tokens:>11,} tokens{tokens / seconds:>11,.0f} a second"
            f"{len(absent.masks):>5} batches, {1 - tokens / padded:.1%} of them padding"
        )


if __name__ == "__main__":
    main()
