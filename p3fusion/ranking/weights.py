"""The points that a signal gives at full strength."""

# One set cannot serve all: in a question the path matters most, in a report the words.
COLUMNS = (
    ("question", "keyword"),
    ("question", "hybrid"),
    ("report", "keyword"),
    ("report", "hybrid"),
)

# Fitted by benchmarks/quality/ranking_weights.py, for each of `COLUMNS`.
FITTED = {
    "meaning": (0.0, 3.2, 0.0, 3.2),
    "title meaning": (0.0, 0.0, 0.0, 0.0),
    "words": (0.6, 0.0, 0.6, 0.6),
    "own words": (1.9, 1.4, 1.5, 1.5),
    "coverage": (2.2, 2.1, 0.3, 0.3),
    "phrase": (0.8, 0.6, 1.2, 1.2),
    "one line": (0.9, 0.9, 0.0, 0.0),
    "name": (0.6, 0.0, 1.3, 1.3),
    "whole name": (1.0, 0.5, 0.5, 0.5),
    "owner": (0.9, 0.4, 1.0, 1.0),
    "mention": (0.1, 0.3, 1.2, 1.2),
    "word mention": (0.5, 0.4, 0.0, 0.0),
    "member": (0.7, 0.5, 0.0, 0.0),
    "qualified": (0.5, 0.3, 0.4, 0.4),
    "frame": (2.0, 2.0, 2.6, 2.6),
    "string": (1.0, 1.0, 1.0, 1.0),
    "role": (7.0, 7.0, 7.0, 7.0),
    "length": (1.7, 1.2, 2.5, 2.5),
    "function": (0.1, 0.4, 0.6, 0.6),
    "type": (-0.7, -0.3, -0.7, -0.7),
    "file words": (1.0, 0.5, 0.7, 0.7),
    "file title": (0.0, 0.0, 1.2, 1.2),
    "file symbols": (0.4, 0.3, 1.2, 1.2),
    "file mention": (1.5, 1.1, 1.1, 1.1),
    "file name": (1.8, 1.4, 0.6, 0.6),
    "path": (2.4, 2.0, 2.6, 2.6),
    "named file": (4.0, 4.0, 0.7, 0.7),
    "named module": (0.0, 0.0, 0.0, 0.0),
    "depth": (0.3, 0.3, 0.0, 0.0),
    "size": (0.4, 0.5, -0.8, -0.8),
}

# What each sign adds to the log-odds that nothing fits, fitted likewise.
DOUBT = {
    "constant": (-0.31, 2.2, -1.67, -1.67),
    "size": (0.94, 0.81, 0.59, 0.59),
    "coverage": (-5.1, -4.55, -9.82, -9.82),
    "matched": (-1.33, -0.9, 0.71, 0.71),
    "phrase": (-6.33, -4.57, -5.24, -5.24),
    "path": (-2.74, -2.32, -3.8, -3.8),
    "file name": (-1.49, -1.29, -0.82, -0.82),
    "mention": (-1.75, -1.5, 0.58, 0.58),
    "member": (-0.49, -0.19, -2.39, -2.39),
    "file mention": (-1.07, -0.9, -1.45, -1.45),
    "distance": (0.0, 5.77, 0.0, 0.0),
    "agreement": (0.0, -1.47, 0.0, 0.0),
}

# Each is more than all fitted signals together can give, so exact evidence always comes first.
EXACT = {
    "definition": 50.0,
    "typo": 30.0,
    "file": 40.0,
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
    """A name that nothing defines is a very short question."""
    return COLUMNS.index(("report" if kind == "report" else "question", mode))


def weights_for(kind: str, mode: str) -> dict[str, float]:
    column = column_for(kind, mode)
    return EXACT | {name: row[column] for name, row in FITTED.items()} | _OTHER
