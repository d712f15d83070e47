"""What does a diagnosis cost beyond embedding its snippets?

    python -m benchmarks.speed.diagnose_cost [--pair NAME] [--rounds N]

The steps take turns, with the models loaded, and each is given as its median.
"""

import argparse
import time
from collections.abc import Callable
from statistics import median

from p3fusion import P3Embedder
from p3fusion.diagnostics.concept_files import load_concepts
from p3fusion.diagnostics.diagnosis import diagnose
from p3fusion.diagnostics.report import render_report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pair", default="small")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    embedder = P3Embedder(options.pair)
    texts = [text for concept in load_concepts().values() for text in concept.texts]
    diagnosis = diagnose(embedder)

    steps: dict[str, Callable[[], object]] = {
        f"embedding {len(texts)} snippets": lambda: embedder.embed_members(texts),
        "diagnose, embedding included": lambda: diagnose(embedder).to_dict(),
        "drawing the report": lambda: render_report(diagnosis),
    }
    seconds: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(options.rounds):
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            seconds[name].append(time.perf_counter() - start)

    medians = [median(times) for times in seconds.values()]
    for name, taken in zip(steps, medians, strict=True):
        print(f"{name:30} {taken:6.2f} s {taken / medians[0]:6.2f} x")


if __name__ == "__main__":
    main()
