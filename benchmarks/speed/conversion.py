"""The time from downloaded checkpoints to a loaded pair, as a whole process with an empty cache.

python -m benchmarks.speed.conversion [--pair NAME] [--against SOURCE]

SOURCE is a folder with another version's source, which is timed in the same run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import p3fusion
from benchmarks.speed.pairs import NAMES, timed_pair
from p3fusion.embedding.checkpoints import fetch

LOAD = """
import sys
from p3fusion import P3Embedder
named = {"pair": sys.argv[1]} if len(sys.argv) == 2 else {"models": sys.argv[1:]}
P3Embedder(device="cpu", **named).load()
"""


def first_load(source: Path, names: list[str]) -> tuple[float, float]:
    """Seconds by the clock, and on all cores together."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPATH": str(source.resolve()), "P3FUSION_CACHE": cache}
        before = os.times()
        subprocess.run([sys.executable, "-P", "-c", LOAD, *names], env=environment, check=True)
        after = os.times()
    start, end = (each.children_user + each.children_system for each in (before, after))
    return after.elapsed - before.elapsed, end - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pair", choices=NAMES, default="layouts")
    parser.add_argument("--against", type=Path, metavar="SOURCE")
    options = parser.parse_args()
    settings = timed_pair(options.pair)
    for member in settings.members:
        fetch(member)
    is_named = settings.label == options.pair
    names = [options.pair] if is_named else [member.model for member in settings.members]
    clock, cpu = first_load(Path(p3fusion.__file__).parents[1], names)
    print(f"{options.pair}: {clock:.1f} s, {cpu:.1f} s of CPU")
    if options.against:
        other_clock, other_cpu = first_load(options.against, names)
        print(f"{options.against}: {other_clock:.1f} s, {other_cpu:.1f} s of CPU")
        print(f"ratios: {clock / other_clock:.2f}, and {cpu / other_cpu:.2f} of the CPU time")


if __name__ == "__main__":
    main()
