"""The options that say which index and which models a command uses."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from p3fusion.embedding.options import Layers, ModelOptions

if TYPE_CHECKING:
    from p3fusion.embedding.settings import Settings
    from p3fusion.index import CodeIndex

Callback = Callable[..., Any]


@dataclass(frozen=True)
class Place:
    """Where the index is."""

    db: str | None
    collection: str

    def open(self, models: ModelOptions | None = None, tree: Path = Path()) -> CodeIndex:
        """The index of `tree`. It is closed when the command ends."""
        from p3fusion_chroma import open_index
        from p3fusion_chroma.dotenv_files import ignore_dotenv_files

        ignore_dotenv_files()
        index = open_index(tree, **asdict(self), **vars(models or ModelOptions()))
        return click.get_current_context().with_resource(index)

    def settings(self, models: ModelOptions) -> Settings:
        """The index's settings, as far as `models` names no others."""
        return self.open(models).chosen_settings()


def _layers(spec: str) -> Layers:
    if "/" not in spec:
        return int(spec)
    first, second = (
        None if member == "last" else [int(layer) for layer in member.split(",")]
        for member in spec.split("/")
    )
    return first, second


def setting(*names: str, **attributes: Any) -> Callable[[Callback], Callback]:
    """An option that can also come from the variable P3FUSION_<its long name>."""
    name = next(name for name in names if name.startswith("--"))
    variable = f"P3FUSION_{name[2:].upper().replace('-', '_')}"
    return click.option(*names, envvar=variable, show_envvar=True, show_default=True, **attributes)


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def index_options(command: Callback) -> Callback:
    """Adds --db and --collection, which `command` receives as `place`."""

    @setting("--db", metavar="DIR|URL", help="A Chroma folder or server, instead of .p3fusion.")
    @setting("--collection", metavar="NAME", default="code", help="The Chroma collection.")
    @functools.wraps(command)
    def with_place(*, db: str | None, collection: str, **options: Any) -> Any:
        return command(place=Place(db or None, collection), **options)

    return with_place


def model_options(command: Callback) -> Callback:
    """Adds the options that choose and run the models, which `command` receives as `models`."""

    @setting(
        "--pair",
        metavar="NAME|FILE",
        help="codebert, small or a trained one. An index remembers its pair.",
    )
    @click.option(
        "--model",
        "models",
        multiple=True,
        metavar="NAME|DIR",
        help="Give twice, instead of --pair.",
    )
    @click.option(
        "--layers",
        metavar="SPEC",
        type=_layers,
        help="The layers to read: 6 for both models, or each one's, as in 4,8,12/last.",
    )
    @setting("--calibration", metavar="FILE|none", help="none gives the literal formula.")
    @setting("--precision", metavar="TYPE", default="auto", help="fp32, int8, fp16 or bf16.")
    @setting("--device", metavar="NAME", default="auto", help="cpu, cuda, cuda:N or mps.")
    @setting("--threads", metavar="N", type=click.IntRange(1), help="Embed on at most N cores.")
    @functools.wraps(command)
    def with_models(**options: Any) -> Any:
        chosen = {name: options.pop(name) for name in vars(ModelOptions()) if name in options}
        if models := chosen["models"]:
            source = click.get_current_context().get_parameter_source("pair")
            if len(models) != 2 or source is ParameterSource.COMMANDLINE:
                raise click.UsageError("give either --pair, or --model exactly twice.")
        chosen |= {"pair": None} if models else {"models": None}
        return command(models=ModelOptions(**chosen), **options)

    return with_models
