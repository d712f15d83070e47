"""Embedding time against the same two models in sentence-transformers, in one run.

python -m benchmarks.speed.throughput TREE [--pair NAME] [--fp32] [--openvino PYTHON] [--cpu-time]

PYTHON is the interpreter of an environment with `sentence-transformers[openvino]`. Loading and a
warm-up are left out on every side, and no side keeps vectors. `--cpu-time` is for a process
that is held to one core, which others use too.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.speed.corpus import sample_chunks
from benchmarks.speed.pairs import NAMES, timed_pair
from p3fusion import P3Embedder, Runtime, Settings
from p3fusion.embedding.checkpoints import fetch
from p3fusion.embedding.encoders import load_pair
from p3fusion.embedding.encoders.recipe import prepare
from p3fusion.fusion.vectors import Vectors, fidelity


def ours(settings: Settings, texts: list[str], precision: str, clock: str) -> tuple[float, Vectors]:
    embedder = P3Embedder.from_settings(settings.with_runtime(Runtime(precision, "cpu")))
    embedder.embed_documents(texts[:4])
    start = getattr(time, clock)()
    vectors = embedder.embed_documents(texts)
    return getattr(time, clock)() - start, vectors


def theirs(
    python: str, settings: Settings, backend: str, batch: int, inputs: list[list[str]], clock: str
) -> list[tuple[float, int]]:
    """Seconds and tokens for each list of texts, over the distinct members."""
    by_member = []
    for member in dict.fromkeys(settings.members):
        job = {"model": str(fetch(member)), "backend": backend, "batch": batch, "inputs": inputs}
        job["clock"] = clock
        command = [python, "-P", str(Path(__file__).with_name("peer.py"))]
        done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        by_member.append(json.loads(done.stdout.splitlines()[-1]))
    return [
        (sum(each["seconds"] for each in results), sum(each["tokens"] for each in results))
        for results in zip(*by_member, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--pair", choices=NAMES, default="layouts")
    parser.add_argument("--chunks", type=int, default=128)
    parser.add_argument("--openvino", metavar="PYTHON")
    parser.add_argument("--fp32", action="store_true", help="also the peer in fp32, for granite")
    parser.add_argument("--cpu-time", action="store_true")
    options = parser.parse_args()
    clock = "process_time" if options.cpu_time else "perf_counter"
    pair, openvino = options.pair, options.openvino
    settings, texts = timed_pair(pair), sample_chunks(options.tree, options.chunks)
    seconds, vectors = ours(settings, texts, "auto", clock)
    exact_seconds, exact = ours(settings, texts, "fp32", clock)
    windowers = {encoder.windower for encoder in load_pair(settings, "query")}
    tokens = sum(len(each) for cut in windowers for text in texts for each in cut(text, "document"))

    rows = {"p3fusion": (seconds, tokens), "p3fusion, fp32": (exact_seconds, tokens)}
    [rows["sentence-transformers"]] = theirs(sys.executable, settings, "torch", 32, [texts], clock)
    if options.fp32:
        [rows["the same, in fp32"]] = theirs(sys.executable, settings, "fp32", 32, [texts], clock)
    if openvino:
        collapsed = [prepare(text, "collapsed") for text in texts]
        rows["OpenVINO, batch 4"], rows["OpenVINO, batch 4, whitespace collapsed"] = theirs(
            openvino, settings, "openvino", 4, [texts, collapsed], clock
        )
    print(f"{pair}: {len(texts)} chunks, fused fidelity {fidelity(vectors, exact):.4f}")
    for name, (taken, read) in rows.items():
        lead, fewer = taken / seconds, read / tokens
        print(
            f"{name:<42}{taken:>7.1f} s{read:>8,} tokens{lead:>7.1f}x"
            f" = {fewer:.2f}x tokens * {lead / fewer:.1f}x engine"
        )


if __name__ == "__main__":
    main()
