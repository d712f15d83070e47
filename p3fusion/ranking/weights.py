"""The points that a signal gives at full strength."""

# Fitted by benchmarks/quality/ranking_weights.py.
FITTED = {
    "meaning": 2.9,
    "mention": 1.0,
    "words": 1.7,
    "phrase": 1.2,
    "role": 3.7,
    "file words": 1.1,
    "file symbols": 0.8,
    "file name": 1.7,
    "path": 1.8,
    "depth": 0.8,
    "size": 0.4,
}

WEIGHTS = {
    # More than all other signals together can give, so a symbol's definition always comes first.
    "definition": 50.0,
    **FITTED,
    # A second chunk of a file must be this much better than another file's first.
    "variety": 3.0,
    # Its values are points already.
    "not embedded yet": 1.0,
    # Chosen with benchmarks/quality/steering.py.
    "steering": 10.0,
}
