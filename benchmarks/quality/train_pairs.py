"""Trains `small` on open repositories: writes code.p3pair, and its better member as fast.p3pair.

    python -m benchmarks.quality.train_pairs CHECKOUTS OUTPUT

CHECKOUTS has a clone, named OWNER+NAME, of each repository in train_pairs.csv at its commit.
`trained_pairs` scores the result. To ship one that beats `small`, unzip its .npz files into
`p3fusion/embedding/artifacts` and give it a new name in `pairs.py`.
"""

import argparse
import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from p3fusion import P3Embedder, Settings
from p3fusion.embedding import artifacts
from p3fusion.embedding.pair_files import write_pair
from p3fusion.embedding.pairs import Pair

# Of each kind from each repository.
LIMIT = 250


def starting_pair() -> Pair:
    """`small`, but granite reads text with its whitespace collapsed: a sixth fewer tokens."""
    small = P3Embedder("small")
    granite, e5 = small.settings.members
    members = replace(granite, reading="collapsed"), e5
    assert small.calibration
    fingerprint = Settings(members).members_fingerprint
    calibration = replace(small.calibration, members_fingerprint=fingerprint)
    return Pair(members, artifacts.add(calibration.to_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    start, code, fast = (options.output / f"{name}.p3pair" for name in ("start", "code", "fast"))
    write_pair(starting_pair(), start)
    command = [sys.executable, "-m", "p3fusion_cli", "train"]
    command += [f"--pair={start}", f"--output={code}", f"--alone={fast}", f"--limit={LIMIT}"]
    listing = Path(__file__).with_suffix(".csv").read_text(encoding="utf-8")
    for row in csv.DictReader(listing.splitlines()):
        folder = options.checkouts / row["repository"].replace("/", "+")
        command.append(f"--validate-on={folder}" if row["use"] == "validation" else str(folder))
    subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
