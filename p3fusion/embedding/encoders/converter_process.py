"""The process that converts one model, so that torch stays out of the caller's."""

import gc
import os
import pickle
import sys
from unittest.mock import Mock

from p3fusion.errors import P3Error

# sentence-transformers imports these for its evaluators, in a tenth of a conversion's time.
_NOT_NEEDED = ("scipy.stats", "sklearn.metrics")


def main() -> None:
    sys.modules.update(dict.fromkeys(_NOT_NEEDED, Mock()))
    # Importing makes millions of objects that all stay, and the collector would keep walking them.
    gc.disable()
    from p3fusion.embedding.encoders.convert import convert

    gc.freeze()
    gc.enable()
    try:
        convert(*pickle.load(sys.stdin.buffer))
    except P3Error as error:
        sys.exit(f"\n{error.args[-1]}")
    # Every file is closed, and taking those objects apart would take another second.
    os._exit(0)


if __name__ == "__main__":
    main()
