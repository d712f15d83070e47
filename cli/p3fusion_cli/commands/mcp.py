"""`p3fusion mcp`."""

import os
import signal
from pathlib import Path

import click

from p3fusion.embedding.options import ModelOptions
from p3fusion_cli.options import Place, index_options, model_options, setting


@click.command()
@setting(
    "--root",
    "roots",
    multiple=True,
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder to search, instead of the working directory. Repeat it for several.",
)
@model_options
@index_options
def command(roots: tuple[Path, ...], models: ModelOptions, place: Place) -> None:
    """Serve search to a coding agent, over MCP on stdin and stdout.

    It builds the index if there is none, and follows edits. The agent's client starts it.

    \b
    Example:
      claude mcp add p3fusion -- p3fusion mcp --pair small
    """
    if roots[1:] and place.db:
        raise click.UsageError("with several folders, each has its own index, so leave out --db.")
    if not roots:
        roots = (root := Path.cwd().resolve(),)
        # Desktop clients start their servers in one of these.
        if root in (root.parent, Path("~").expanduser().resolve()):
            raise click.UsageError(f"{root} is no project. Name the folder to search with --root.")
    from p3fusion.watching.live import LiveIndex
    from p3fusion_cli.mcp_server import build_server

    # The SDK would answer Ctrl-C only after the next line on stdin. An index survives any kill.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    first, *others = ((LiveIndex(place.open(models, root), root), root) for root in roots)
    build_server(*first, *others).run()
    # An ordinary exit would wait for a download or a conversion that nobody wants any more.
    os._exit(0)
