"""The points that a signal gives at full strength."""

from itertools import product

# One set cannot serve all: a description goes by meaning, a task by names, a report by its words.
COLUMNS = tuple(product(("description", "task", "report"), ("keyword", "hybrid")))

# Fitted by benchmarks/quality/ranking_weights.py, for each of `COLUMNS`.
FITTED = {
    "meaning": (0.0, 2.2, 0.0, 2.1, 0.0, 0.0),
    "function meaning": (0.0, 1.9, 0.0, 1.1, 0.0, 0.6),
    "title meaning": (0.0, 0.0, 0.0, 0.0, 0.0, 0.7),
    "words": (2.5, 1.3, 0.7, 0.1, 0.6, 1.5),
    "own words": (1.5, 1.4, 1.6, 1.1, 1.6, 0.5),
    "coverage": (1.0, 0.9, 3.1, 2.8, 3.0, 0.4),
    "phrase": (0.5, 0.1, 0.9, 0.6, 0.9, 1.3),
    "one line": (1.0, 0.6, 0.8, 1.1, 0.0, 0.0),
    "name": (0.9, 0.0, 0.5, 0.0, 1.0, 0.2),
    "whole name": (1.3, 0.7, 1.0, 0.3, 0.8, 0.2),
    "owner": (0.0, 0.0, 1.2, 0.6, 1.2, 0.9),
    "mention": (0.3, 0.2, 0.0, 0.3, 0.7, 0.9),
    "word mention": (0.1, 0.2, 0.5, 0.7, 0.0, 0.0),
    "member": (0.1, 0.0, 0.8, 0.6, 0.5, 0.0),
    "qualified": (0.0, 0.0, 0.8, 0.4, 1.5, 2.8),
    "frame": (2.0, 2.0, 2.0, 2.0, 2.1, 2.8),
    "string": (1.0, 1.0, 1.0, 1.0, 1.4, 1.0),
    "role": (7.0, 7.0, 7.0, 7.0, 7.0, 7.0),
    "length": (0.9, 0.1, 1.9, 1.3, 1.7, 1.1),
    "function": (1.2, 0.7, -0.4, -0.5, 1.3, 2.6),
    "type": (0.7, 0.7, -1.2, -0.6, -1.8, -0.8),
    "file words": (0.4, 0.0, 1.5, 0.9, 1.4, 1.3),
    "file title": (0.0, 0.0, 0.0, 0.0, 0.5, 0.8),
    "file symbols": (0.0, 0.0, 0.2, 0.1, 0.9, 1.1),
    "file mention": (0.3, 0.3, 2.0, 1.3, 0.4, 1.2),
    "file name": (2.3, 2.0, 1.3, 1.2, 0.4, 0.0),
    "path": (1.5, 0.9, 2.6, 1.9, 3.4, 1.0),
    "named file": (4.0, 4.0, 4.0, 4.0, 1.3, 0.4),
    "named module": (0.0, 0.0, 0.0, 0.0, 0.4, 0.0),
    "depth": (0.9, 0.4, 0.7, 0.2, 0.0, 0.9),
    "size": (-0.8, -1.3, 1.0, 0.8, -0.6, -0.1),
}

# What each sign adds to the log-odds that nothing fits, fitted likewise.
DOUBT = {
    "constant": (0.21, 2.05, -0.45, 2.22, -2.43, 5.19),
    "size": (0.71, 0.53, 1.09, 0.89, 0.9, 0.79),
    "coverage": (-4.91, -4.19, -5.36, -4.98, -6.98, -6.47),
    "matched": (-0.41, -0.09, -1.72, -0.95, -0.81, 1.34),
    "phrase": (-8.1, -6.21, -5.78, -3.96, -5.1, -8.54),
    "path": (-1.52, -1.51, -2.95, -2.91, -4.57, -5.71),
    "file name": (-2.04, -1.48, -1.5, -1.24, -0.55, -4.01),
    "mention": (-1.24, -0.8, -1.62, -1.41, 0.97, -0.3),
    "member": (-0.02, -0.02, -0.33, -0.12, -1.62, -0.52),
    "file mention": (-0.85, -0.54, -1.22, -0.87, -2.1, -2.5),
    "distance": (0.0, 6.23, 0.0, 6.09, 0.0, 2.51),
    "agreement": (0.0, 0.0, 0.0, -1.94, 0.0, -5.78),
}

# Each is more than all fitted signals together can give, so exact evidence always comes first.
EXACT = {
    "definition": 50.0,
    "typo": 30.0,
    "file": 70.0,
    # For each frame further out, so that the innermost leads.
    "trace": 30.0,
    "message": 80.0,
    "quote": 50.0,
}

_OTHER = {
    # Its values are points already.
    "not embedded yet": 1.0,
    # Chosen with benchmarks/quality/steering.py.
    "steering": 10.0,
}


def column_for(kind: str, mode: str) -> int:
    """A name that nothing defines is a very short description."""
    return COLUMNS.index(("description" if kind == "name" else kind, mode))


def weights_for(kind: str, mode: str) -> dict[str, float]:
    column = column_for(kind, mode)
    return EXACT | {name: row[column] for name, row in FITTED.items()} | _OTHER
