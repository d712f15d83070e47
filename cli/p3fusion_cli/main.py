"""The `p3fusion` group: finding its commands, and ending every one of them politely."""

import atexit
import gc
import io
import logging
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from p3fusion.errors import P3Error
from p3fusion_cli import commands
from p3fusion_cli.output import notice, printable

# As a shell reports a program that SIGINT or SIGPIPE has ended.
INTERRUPTED = 130
PIPE_CLOSED = 141


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A console that lacks a character shows its escape.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with _notices_shown():
                super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes stdout once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(PIPE_CLOSED)
        except (P3Error, OSError) as error:
            raise click.ClickException(printable(str(error))) from None
        except KeyboardInterrupt:
            notice("Interrupted.")
            # An ordinary exit would wait for downloads and batches that nobody wants any more.
            os._exit(INTERRUPTED)


@contextmanager
def _notices_shown() -> Iterator[None]:
    log, handler = logging.getLogger("p3fusion"), _Notices()
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


@click.group("p3fusion", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="p3fusion")
def main() -> None:
    """Search code by meaning and by keyword, on your own machine.

    \b
    Example:
      p3fusion ingest --pair small
      p3fusion query "where are requests retried"
    """
    # Collecting all of Chroma's classes on the way out would add a tenth to a query.
    atexit.register(gc.freeze)
