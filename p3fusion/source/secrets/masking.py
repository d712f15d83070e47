"""Replacing the value of each secret in a text, and nothing else."""

import re

from p3fusion.source.notebooks import is_notebook, rewrite_cells

# The same for every value, so that it does not tell a length.
MASK = "[REDACTED]"
_LINE_CONTENT = re.compile(r"\S(?:.*\S)?")


def mask_secrets(path: str, text: str) -> str:
    """The text with each secret's value replaced by `MASK`, on the same lines.

    A notebook also loses its outputs, which are not indexed and may hold anything.
    """
    if is_notebook(path) and (notebook := rewrite_cells(text, mask_secrets)):
        return notebook
    # A mask can shorten a value that was too long to judge, so the result is looked at again.
    while places := secret_places(path, text):
        starts, ends = zip(*places, strict=True)
        text = MASK.join(text[a:b] for a, b in zip((0, *ends), (*starts, None), strict=True))
    return text


def secret_places(path: str, text: str) -> list[tuple[int, int]]:
    """Where the values are, in order and apart. One that spans lines has a place on each."""
    # Compiling their patterns would slow every query, and few queries read a file.
    from p3fusion.source.secrets.keys import private_keys
    from p3fusion.source.secrets.passwords import passwords
    from p3fusion.source.secrets.tokens import tokens

    found = {*private_keys(text), *tokens(text), *passwords(path, text)}
    lines = (line for place in found for line in _LINE_CONTENT.finditer(text, *place))
    places: list[tuple[int, int]] = []
    for start, end in sorted(line.span() for line in lines if MASK[1:-1] not in line[0]):
        if places and start <= places[-1][1]:
            places[-1] = places[-1][0], max(places[-1][1], end)
        else:
            places.append((start, end))
    return places
