"""A checkpoint as sentence-transformers loads it: the model that every engine must match."""

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize
from tokenizers import Tokenizer
from transformers.utils import logging as transformers_logging

from p3fusion.embedding.checkpoints import ModelUnavailable
from p3fusion.embedding.encoders.merging import merge_adapter
from p3fusion.embedding.encoders.recipe import Recipe, Windower
from p3fusion.embedding.pairs import ENCODER_ONLY, Member
from p3fusion.errors import cause_of

# What plain encoders were trained at, whatever their position tables could hold.
_PLAIN_WINDOW = 512
# Attention's memory grows with the square of the window: 200 MB a core here, 3 GB at 8,192.
_MAX_WINDOW = 2048
# transformers' output is set for the whole process.
_turn = threading.Lock()


class PooledLayers(torch.nn.Module):
    """Token ids to the model's own pooling of each chosen layer: (batch, layers, width)."""

    def __init__(self, model: SentenceTransformer, layers: tuple[int, ...] | None) -> None:
        super().__init__()
        transformer, *head = model
        self.transformer: Any = transformer.auto_model
        self.head = torch.nn.Sequential(*(step for step in head if not isinstance(step, Normalize)))
        self.shallower = layers[:-1] if layers else ()
        if layers:
            self._stop_at(layers[-1])

    def forward(self, ids: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        output = self.transformer(
            input_ids=ids, attention_mask=mask, output_hidden_states=bool(self.shallower)
        )
        states = [*(output.hidden_states[i] for i in self.shallower), output.last_hidden_state]
        masks = {} if mask is None else {"attention_mask": mask}
        pooled = [self.head({"token_embeddings": state, **masks}) for state in states]
        return torch.stack([each["sentence_embedding"] for each in pooled], dim=1)

    def _stop_at(self, layer: int) -> None:
        depth = self.transformer.config.num_hidden_layers
        if layer > depth:
            raise ValueError(f"it has {depth} layers, so there is no layer {layer}")
        for module in self.transformer.modules():
            if isinstance(module, torch.nn.ModuleList) and len(module) == depth:
                del module[layer:]
                return
        raise ValueError("its layers cannot be chosen")


@dataclass(frozen=True)
class Reference:
    model: PooledLayers
    tokenizer: Tokenizer
    windower: Windower
    padding: int


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers would draw a bar for each load, and warn of heads that no pooling reads."""
    output: Any = transformers_logging
    with _turn, ExitStack() as undo:
        undo.callback(output.set_verbosity, output.get_verbosity())
        output.set_verbosity_error()
        if output.is_progress_bar_enabled():
            undo.callback(output.enable_progress_bar)
            output.disable_progress_bar()
        yield


@_quietly()
def load_reference(member: Member, folder: Path) -> Reference:
    try:
        plain = not _declared_modules(folder)
        model = SentenceTransformer(
            str(folder),
            device="cpu",
            trust_remote_code=False,
            local_files_only=True,
            model_kwargs={"dtype": torch.float32},
        )
        transformer: Any = model[0].auto_model
        _require_all_weights(transformer)
        merge_adapter(transformer, member.adapter)
        tokenizer = model.tokenizer.backend_tokenizer
        windower = Windower(_recipe(member, model, plain), tokenizer)
        pooled = PooledLayers(model, member.layers).eval()
    except Exception as error:
        raise ModelUnavailable(member.model, cause_of(error)) from error
    return Reference(pooled, tokenizer, windower, model.tokenizer.pad_token_id or 0)


def _declared_modules(folder: Path) -> list[str]:
    listing = folder / "modules.json"
    kinds = [each["type"] for each in json.loads(listing.read_bytes())] if listing.exists() else []
    for kind in kinds:
        # sentence-transformers may trust a local folder's code, and every download is one.
        if not kind.startswith("sentence_transformers."):
            raise ValueError(f"it needs its own code ({kind}), which p3fusion never runs")
    return kinds


def _require_all_weights(loaded: Any) -> None:
    """transformers fills in missing weights at random, and only logs it."""
    _, report = type(loaded).from_pretrained(
        loaded.name_or_path, config=loaded.config, local_files_only=True, output_loading_info=True
    )
    # Masked language models have no pooler, and no pooling reads it.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"its checkpoint lacks {len(missing)} weights, such as {missing[0]}")


def _recipe(member: Member, model: SentenceTransformer, plain: bool) -> Recipe:
    own = model.prompts
    fallback = own.get(model.default_prompt_name or "") or ""
    query = own.get("query") or fallback
    document = own.get("document") or own.get("passage") or own.get("corpus") or fallback
    if (query or document) and not all(getattr(step, "include_prompt", True) for step in model):
        raise ValueError("its pooling leaves the prompt out, which p3fusion does not do")
    opening, closing = _frame(member, model.tokenizer, plain)
    return Recipe(
        reading=member.reading or ("collapsed" if plain else "raw"),
        prompts={
            "query": query if member.query_prompt is None else member.query_prompt,
            "document": document if member.document_prompt is None else member.document_prompt,
        },
        opening=opening,
        closing=closing,
        window=min(member.window or (_PLAIN_WINDOW if plain else _MAX_WINDOW), _positions(model)),
        layers=len(member.layers) if member.layers else 1,
        width=model.get_embedding_dimension() or 0,
    )


def _frame(member: Member, tokenizer: Any, plain: bool) -> tuple[list[int], list[int]]:
    """The control tokens before and after the text."""
    framed = tokenizer("a", return_special_tokens_mask=True)
    ids, is_control = framed["input_ids"], framed["special_tokens_mask"]
    opening, closing = ids[: is_control.index(0)], ids[len(ids) - is_control[::-1].index(0) :]
    # UniXcoder is known by its vocabulary too, so that a copy in a folder is read the same way.
    mode = tokenizer.backend_tokenizer.token_to_id(member.mode_token or ENCODER_ONLY)
    if mode is None and member.mode_token:
        raise ValueError(f"its vocabulary has no {member.mode_token}")
    if mode is not None and plain:
        opening = [*opening, mode, *closing]
    return opening, closing


def _positions(model: SentenceTransformer) -> int:
    """The longest window that the model takes."""
    longest = int(model.max_seq_length or _PLAIN_WINDOW)
    for name, table in model.named_modules():
        # RoBERTa numbers its positions from just after the padding index.
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            return min(longest, int(table.num_embeddings - table.padding_idx - 1))
    return longest
