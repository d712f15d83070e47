"""The pairs that are timed."""

import json
import shutil
from pathlib import Path

from p3fusion import Settings
from p3fusion.embedding.checkpoints import fetch, pin
from p3fusion.embedding.pairs import PAIRS

ROBERTA = "FacebookAI/roberta-base"
NAMES = ("layouts", "base", *PAIRS)
FOLDER = Path(".bench")


def timed_pair(name: str) -> Settings:
    """A named pair, two base-size models, or roberta-base in the default pair's layouts."""
    if name in PAIRS:
        return Settings.of(name)
    if name == "base":
        return Settings.of(models=("sentence-transformers/all-mpnet-base-v2", ROBERTA))
    return Settings.of(models=(_layout("graphcodebert"), _layout("unixcoder")))


def cli_flags(settings: Settings) -> list[str]:
    if settings.label in PAIRS:
        return ["--pair", settings.label]
    return [word for member in settings.members for word in ("--model", member.model)]


def _layout(name: str) -> Path:
    folder = FOLDER / f"{name}-layout"
    if (folder / "pytorch_model.bin").exists():
        return folder
    import torch
    from transformers import RobertaForMaskedLM

    source = fetch(pin(ROBERTA))
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(source / "merges.txt", folder)
    vocabulary = json.loads((source / "vocab.json").read_bytes())
    model = RobertaForMaskedLM.from_pretrained(source)
    weights, limits = model.state_dict(), {"model_max_length": 512}
    if name == "unixcoder":
        weights, limits = model.roberta.state_dict(), {}
        vocabulary["<encoder-only>"] = len(vocabulary)
        vocabulary |= {f"<unused{i}>": i for i in range(len(vocabulary), 51416)}
        for table, field, rows in (
            ("word", "vocab_size", 51416),
            ("position", "max_position_embeddings", 1026),
            ("token_type", "type_vocab_size", 10),
        ):
            key = f"embeddings.{table}_embeddings.weight"
            weights[key] = weights[key][torch.arange(rows) % len(weights[key])]
            setattr(model.config, field, rows)
        model.config.architectures = ["RobertaModel"]
    model.config.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    (folder / "tokenizer_config.json").write_text(json.dumps(limits))
    torch.save(weights, folder / "pytorch_model.bin")
    return folder
