"""The texts on which a conversion is fitted and checked."""

import inspect
import re
from importlib import import_module, resources

# Real code that every installation has. Samples in other languages ship beside this file.
_MODULES = ("textwrap", "json.decoder", "heapq", "shlex", "fnmatch", "sched", "netrc", "queue")
_PER_MODULE = 4
_LENGTH = 600


def samples() -> list[str]:
    shipped = resources.files(__package__).joinpath("samples.txt").read_text(encoding="utf-8")
    texts = shipped.split("\n----\n")
    for name in _MODULES:
        _, *functions = re.split(r"\n(?= *def )", inspect.getsource(import_module(name)))
        texts += [function[:_LENGTH] for function in functions[:_PER_MODULE]]
    return texts
