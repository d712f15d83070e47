"""Chroma parses `.env` and the environment as it is imported, and fails on many a value."""

from functools import cache
from types import ModuleType

from wrapt import register_post_import_hook

_CONFIG = "chromadb.config"


def ignore_dotenv_files() -> None:
    """For a program whose only use of Chroma is an index, which takes nothing from either."""
    register_post_import_hook(_ignore, _CONFIG)


@cache
def survive_dotenv_files() -> None:
    """For a program that may set up its own clients with them."""
    register_post_import_hook(_ignore_if_fatal, _CONFIG)


def _ignore(config: ModuleType) -> None:
    config.Settings.model_config.update(env_file=None, env_prefix="unread_")


def _ignore_if_fatal(config: ModuleType) -> None:
    try:
        config.Settings()
    except (OSError, ValueError):
        _ignore(config)
