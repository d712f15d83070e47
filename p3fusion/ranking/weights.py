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
    "meaning": (0.0, 3.2, 0.0, 0.0),
    "title meaning": (0.0, 0.0, 0.0, 0.0),
    "words": (0.6, 0.0, 0.6, 0.6),
    "own words": (1.7, 1.4, 1.6, 1.6),
    "coverage": (2.5, 2.1, 3.0, 3.0),
    "phrase": (0.8, 0.6, 0.9, 0.9),
    "one line": (0.9, 0.9, 0.0, 0.0),
    "name": (0.7, 0.0, 1.0, 1.0),
    "whole name": (1.0, 0.6, 0.8, 0.8),
    "owner": (1.0, 0.4, 1.2, 1.2),
    "mention": (0.0, 0.3, 0.7, 0.7),
    "word mention": (0.4, 0.4, 0.0, 0.0),
    "member": (0.7, 0.6, 0.5, 0.5),
    "qualified": (0.9, 0.3, 1.5, 1.5),
    "frame": (2.0, 2.0, 2.1, 2.1),
    "string": (1.0, 1.0, 1.4, 1.4),
    "role": (7.0, 7.0, 7.0, 7.0),
    "length": (1.9, 1.2, 1.7, 1.7),
    "function": (-0.3, 0.4, 1.3, 1.3),
    "type": (-0.7, -0.3, -1.8, -1.8),
    "file words": (1.4, 0.6, 1.4, 1.4),
    "file title": (0.0, 0.0, 0.5, 0.5),
    "file symbols": (0.2, 0.3, 0.9, 0.9),
    "file mention": (1.8, 1.2, 0.4, 0.4),
    "file name": (1.6, 1.4, 0.4, 0.4),
    "path": (2.5, 2.1, 3.4, 3.4),
    "named file": (4.0, 4.0, 1.3, 1.3),
    "named module": (0.0, 0.0, 0.4, 0.4),
    "depth": (0.7, 0.3, 0.0, 0.0),
    "size": (0.9, 0.5, -0.6, -0.6),
}

# What each sign adds to the log-odds that nothing fits, fitted likewise.
DOUBT = {
    "constant": (-0.31, 2.17, -2.83, -2.83),
    "size": (1.01, 0.81, 0.95, 0.95),
    "coverage": (-5.0, -4.58, -7.5, -7.5),
    "matched": (-1.49, -0.91, -0.61, -0.61),
    "phrase": (-6.5, -4.58, -5.21, -5.21),
    "path": (-2.56, -2.33, -4.58, -4.58),
    "file name": (-1.64, -1.28, -0.66, -0.66),
    "mention": (-1.64, -1.47, 0.84, 0.84),
    "member": (-0.3, -0.2, -1.66, -1.66),
    "file mention": (-1.25, -0.94, -2.08, -2.08),
    "distance": (0.0, 5.75, 0.0, 0.0),
    "agreement": (0.0, -1.45, 0.0, 0.0),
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
    """A name that nothing defines is a very short question."""
    return COLUMNS.index(("report" if kind == "report" else "question", mode))


def weights_for(kind: str, mode: str) -> dict[str, float]:
    column = column_for(kind, mode)
    return EXACT | {name: row[column] for name, row in FITTED.items()} | _OTHER
