"""The points that a signal gives at full strength."""

from itertools import product

# One set cannot serve all: a description goes by meaning, a task by names, a report by its words.
COLUMNS = tuple(product(("description", "task", "report"), ("keyword", "hybrid")))

# Fitted by benchmarks/quality/ranking_weights.py, for each of `COLUMNS`.
FITTED = {
    "meaning": (0.0, 2.2, 0.0, 2.2, 0.0, 0.6),
    "function meaning": (0.0, 1.9, 0.0, 1.0, 0.0, 0.0),
    "title meaning": (0.0, 0.0, 0.0, 0.0, 0.0, 0.9),
    "words": (2.4, 1.2, 0.7, 0.1, 0.6, 0.4),
    "own words": (1.5, 1.4, 1.6, 1.1, 1.6, 1.1),
    "coverage": (1.0, 0.8, 3.1, 2.8, 3.0, 2.1),
    "phrase": (0.5, 0.2, 0.9, 0.6, 0.9, 0.7),
    "one line": (1.1, 0.7, 0.8, 1.1, 0.0, 0.0),
    "name": (0.9, 0.0, 0.5, 0.0, 1.0, 0.7),
    "whole name": (1.3, 0.6, 1.0, 0.3, 0.9, 0.6),
    "owner": (0.0, 0.0, 1.2, 0.6, 1.2, 0.8),
    "mention": (0.3, 0.2, 0.0, 0.3, 0.7, 0.8),
    "word mention": (0.0, 0.2, 0.5, 0.7, 0.0, 0.0),
    "member": (0.1, 0.0, 0.8, 0.6, 0.5, 0.2),
    "qualified": (0.0, 0.0, 0.8, 0.4, 1.5, 1.0),
    "frame": (2.0, 2.0, 2.0, 2.0, 2.1, 2.0),
    "string": (1.0, 1.0, 1.0, 1.0, 1.4, 1.0),
    "role": (7.0, 7.0, 7.0, 7.0, 7.0, 7.0),
    "length": (0.9, 0.3, 1.9, 1.3, 1.7, 1.4),
    "function": (1.2, 0.7, -0.4, -0.5, 1.3, 0.8),
    "type": (0.7, 0.8, -1.1, -0.6, -1.8, -1.2),
    "file words": (0.4, 0.0, 1.5, 0.9, 1.4, 1.0),
    "file title": (0.0, 0.0, 0.0, 0.0, 0.5, 0.4),
    "file symbols": (0.0, 0.0, 0.2, 0.1, 0.9, 0.7),
    "file mention": (0.3, 0.4, 2.0, 1.3, 0.4, 0.5),
    "file name": (2.3, 2.0, 1.3, 1.2, 0.4, 0.3),
    "path": (1.5, 0.9, 2.6, 1.9, 3.4, 2.4),
    "named file": (4.0, 4.0, 4.0, 4.0, 1.3, 1.0),
    "named module": (0.0, 0.0, 0.0, 0.0, 0.4, 0.3),
    "depth": (0.9, 0.5, 0.7, 0.2, 0.0, 0.0),
    "size": (-0.8, -1.3, 1.0, 0.8, -0.6, -0.4),
}

# Added to those where each file gives one hit, since a file then answers with all that it holds.
# They are the same throughout a file, so its best hit stays its best.
PER_FILE = {
    "file words": (0.0, -0.4, -0.4, -0.5, 0.0, 0.0),
    "file symbols": (0.2, 0.4, 0.2, -0.1, 0.0, 0.0),
    "file mention": (0.1, 0.1, -0.2, -0.9, 0.0, 0.0),
    "file name": (0.0, -0.1, 0.5, 0.5, 0.0, 0.0),
    "path": (0.9, 1.0, 0.4, 0.2, 0.0, 0.0),
    "depth": (0.0, 0.0, -0.3, -0.1, 0.0, 0.0),
    "size": (1.3, 1.0, -0.2, -0.6, 0.0, 0.0),
}

# What each sign adds to the log-odds that nothing fits, fitted likewise.
DOUBT = {
    "constant": (0.07, 1.98, -0.45, 2.3, -2.55, -2.55),
    "size": (0.68, 0.48, 1.09, 0.88, 0.91, 0.91),
    "coverage": (-5.0, -4.31, -5.36, -4.88, -7.1, -7.1),
    "matched": (-0.21, 0.18, -1.72, -0.97, -0.72, -0.72),
    "phrase": (-8.22, -6.33, -5.76, -3.94, -5.03, -5.03),
    "path": (-1.46, -1.41, -2.93, -2.92, -4.5, -4.5),
    "file name": (-2.05, -1.48, -1.48, -1.2, -0.61, -0.61),
    "mention": (-1.22, -0.74, -1.63, -1.42, 0.93, 0.93),
    "member": (-0.02, -0.01, -0.35, -0.24, -1.61, -1.61),
    "file mention": (-0.84, -0.5, -1.21, -0.86, -2.08, -2.08),
    "distance": (0.0, 6.28, 0.0, 6.02, 0.0, 0.0),
    "agreement": (0.0, -0.06, 0.0, -1.99, 0.0, 0.0),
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
    # In proportion to the fitted signals; benchmarks/quality/steering.py shows what it does.
    "steering": 18.0,
}


def column_for(kind: str, mode: str) -> int:
    """A name that nothing defines is a very short description."""
    return COLUMNS.index(("description" if kind == "name" else kind, mode))


def weights_for(kind: str, mode: str, *, per_file: bool) -> dict[str, float]:
    column = column_for(kind, mode)
    weights = EXACT | {name: row[column] for name, row in FITTED.items()} | _OTHER
    for name, row in PER_FILE.items() if per_file else ():
        weights[name] += row[column]
    return weights
