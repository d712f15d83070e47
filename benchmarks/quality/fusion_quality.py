"""NDCG@10 of each fusion on the public sets, as a Markdown table and a plot.

python -m benchmarks.quality.fusion_quality DATA CHALLENGE_FILES [--model A --model B]

DATA holds the BEIR folders and csn-challenge/labels.jsonl. CHALLENGE_FILES is a checkout of
sourcegraph-testing/codesearchnet.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from p3fusion import P3Embedder
from p3fusion.diagnostics.datasets import Dataset, read_beir
from p3fusion.diagnostics.evaluation import Evaluation, evaluate
from p3fusion.embedding.cache import digest
from p3fusion.fusion.metrics import Difference, paired_difference
from p3fusion.fusion.vectors import Members
from p3fusion.source import decode

BEIR = ("cosqa", "conala", "mbpp", "humanevalx-text2code", "humanevalx-code2code")
# In characters. One span of the challenge is over a megabyte, which the embedder refuses.
LONGEST_SPAN = 20_000


def datasets(data: Path, challenge_files: Path) -> Iterator[tuple[str, Dataset]]:
    for name in BEIR:
        yield name, read_beir(data / name)
    yield "csn-challenge", challenge(data / "csn-challenge" / "labels.jsonl", challenge_files)


def challenge(labels: Path, files: Path) -> Dataset:
    """Each query among the judged spans of all three languages."""
    spans: dict[str, int] = {}
    gains: dict[str, dict[int, float]] = defaultdict(dict)
    for label in map(json.loads, labels.read_bytes().splitlines()):
        lines = decode((files / label["file"]).read_bytes()).split("\n")
        span = "\n".join(lines[label["start_line"] - 1 : label["end_line"]])[:LONGEST_SPAN]
        place = spans.setdefault(span, len(spans))
        if label["relevance"]:
            gains[label["query"]][place] = label["relevance"]
    return Dataset(list(spans), list(gains), list(gains.values()))


def kept_members(embedder: P3Embedder, texts: list[str], folder: Path) -> Members:
    settings = embedder.settings
    file = (
        folder / f"{digest([settings.members_fingerprint, settings.runtime.precision, texts])}.npy"
    )
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(file, embedder.embed_members(texts))
    first, second = np.load(file)
    return first, second


def plot(gains: dict[str, Difference], title: str, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    for row, (method, gain) in enumerate(sorted(gains.items(), key=lambda item: item[1].mean)):
        colour = "tab:red" if method == "default" else "tab:gray"
        spread = [[gain.mean - gain.low], [gain.high - gain.mean]]
        axes.errorbar(gain.mean, row, xerr=spread, fmt="o", color=colour, capsize=3)
        axes.annotate(method, (gain.low, row), (-6, -3), textcoords="offset points", ha="right")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.margins(x=0.25, y=0.1)
    axes.set(yticks=[], xlabel=f"Mean NDCG@10 over {title} alone, with 95% intervals")
    figure.savefig(file, dpi=110)


def report(results: dict[str, Evaluation], picture: Path | None) -> None:
    example = next(iter(results.values()))
    ndcg = {method: [each.ndcg(method) for each in results.values()] for method in example.scores}
    means = {method: [float(each.mean()) for each in sets] for method, sets in ndcg.items()}
    better = max(("first", "second"), key=lambda method: sum(means[method]))
    gains = {
        method: paired_difference(*(a - b for a, b in zip(sets, ndcg[better], strict=True)))
        for method, sets in ndcg.items()
        if method != better
    }
    print(f"| | {' | '.join(results)} | mean | over {better} |")
    print(f"|---|{'--:|' * (len(results) + 2)}")
    for method, row in means.items():
        cells = " | ".join(f"{value:.3f}" for value in [*row, np.mean(row)])
        print(f"| {method} | {cells} | {gains.get(method, '')} |")
    if picture:
        # Pythagorean² is so far behind that it would flatten the rest.
        shown = {method: gain for method, gain in gains.items() if method != "pythagorean2"}
        plot(shown, example.models[better], picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("challenge_files", type=Path)
    parser.add_argument("--model", action="append", help="twice, in place of the pair `small`")
    parser.add_argument("--calibration")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--only", nargs="+", help="score just these sets")
    parser.add_argument("--vectors", type=Path, default=".bench/vectors", help="where to keep them")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    embedder = P3Embedder(
        None if options.model else "small",
        models=options.model,
        calibration=options.calibration,
        precision=options.precision,
    )
    results = {}
    for name, dataset in datasets(options.data, options.challenge_files):
        if not options.only or name in options.only:
            members = kept_members(embedder, dataset.documents, options.vectors)
            results[name] = evaluate(embedder, dataset, documents=members)
    report(results, options.plot)


if __name__ == "__main__":
    main()
