"""The cells of a Jupyter notebook, without their outputs."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from p3fusion.source.languages import language_of
from p3fusion.source.lines import unify_newlines


@dataclass(frozen=True)
class Cell:
    language: str
    text: str


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def read_cells(text: str) -> list[Cell] | None:
    """Every cell in order, or None if the text is not a notebook of format 4."""
    try:
        notebook = json.loads(text)
        metadata = notebook.get("metadata", {})
        suffix = metadata.get("language_info", {}).get("file_extension")
        kernel = metadata.get("kernelspec", {}).get("language", "python").lower()
        languages = {
            "code": language_of(f"cell{suffix}", "") if suffix else kernel,
            "markdown": "markdown",
        }
        return [
            Cell(languages.get(cell["cell_type"], "text"), _joined(cell.get("source", "")))
            for cell in notebook["cells"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def rewrite_cells(text: str, rewrite: Callable[[str, str], str]) -> str | None:
    """The notebook with only what `read_cells` reads, or None if it is not one.

    `rewrite` is given a file name that suits a cell, and the cell's text.
    """
    if (cells := read_cells(text)) is None:
        return None
    notebook = json.loads(text)
    kept = []
    for cell, written in zip(cells, notebook["cells"], strict=True):
        name = "cell.md" if cell.language == "markdown" else "cell"
        kept.append({"cell_type": written["cell_type"], "source": rewrite(name, cell.text)})
    about = notebook.get("metadata", {})
    metadata = {
        group: {key: about[group][key]}
        for group, key in (("language_info", "file_extension"), ("kernelspec", "language"))
        if key in about.get(group, {})
    }
    return json.dumps({"cells": kept, "metadata": metadata, "nbformat": 4}, indent=1)


def _joined(source: str | list[str]) -> str:
    # JSON can spell half a surrogate pair, which no store accepts.
    return unify_newlines("".join(source)).encode(errors="replace").decode()
