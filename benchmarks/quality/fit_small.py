"""Fits the calibration that `small` ships with.

python -m benchmarks.quality.fit_small CHECKOUTS

CHECKOUTS holds a folder for each repository below, at its commit. None of them is in any
evaluation set. Put the hash that this prints into `embedding/pairs.py`, and keep the old file:
collections that were filled with it still need it.
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from p3fusion import P3Embedder
from p3fusion.embedding import artifacts
from p3fusion.fusion.calibration import fit
from p3fusion.source import Rules, SourceFile, chunk_source, read_source, walk
from p3fusion.training.doc_pairs import DocPair, mine_pairs

REPOSITORIES = {
    "apache/commons-io": ("d83aeb6f4774", "Apache-2.0"),
    "BurntSushi/ripgrep": ("3fce3b5bb023", "MIT"),
    "composer/composer": ("eba7baa59eb1", "MIT"),
    "eslint/eslint": ("c27bc926e496", "MIT"),
    "etcd-io/bbolt": ("4e65d8fd8c1f", "MIT"),
    "google/leveldb": ("78a352f47ed6", "BSD-3-Clause"),
    "jekyll/jekyll": ("202df571314b", "MIT"),
    "jhy/jsoup": ("46b620860af9", "MIT"),
    "more-itertools/more-itertools": ("2fe1b2eeb9d7", "MIT"),
    "networkx/networkx": ("cfc6b79fc53f", "BSD-3-Clause"),
    "serilog/serilog": ("60935b4d7aba", "Apache-2.0"),
    "tornadoweb/tornado": ("e530031405e2", "Apache-2.0"),
}
# From each repository, so that no language outweighs the rest.
FILES = 250
PAIRS = 300
LONGEST_FUNCTION = 1200
# Chosen on held-out repositories of these, and on the training splits of CoNaLa and MBPP.
WEIGHTS = (1, 0.85)


def sample_pairs(root: Path) -> list[DocPair]:
    rules = Rules()
    files = [each for each in walk(root, rules) if isinstance(each, SourceFile)]
    paths = [file.path for file in files if "test" not in file.path.lower()]
    random.Random(0).shuffle(paths)
    by_comment = {}
    for path in paths[:FILES]:
        text = read_source(root, path, rules)
        if isinstance(text, str) and (chunks := chunk_source(path, text)):
            mined = mine_pairs(chunks[0].language, text)
            by_comment |= {pair.query: pair for pair in mined if len(pair.code) < LONGEST_FUNCTION}
    pairs = list(by_comment.values())
    random.Random(0).shuffle(pairs)
    return pairs[:PAIRS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path)
    checkouts = parser.parse_args().checkouts
    pairs = [pair for name in REPOSITORIES for pair in sample_pairs(checkouts / Path(name).name)]
    embedder = P3Embedder("small", calibration="none")
    fitted = fit(
        embedder.settings.members_fingerprint,
        documents=embedder.embed_members([]),
        comments=embedder.embed_members([pair.query for pair in pairs], "query"),
        functions=embedder.embed_members([pair.code for pair in pairs]),
    )
    data = replace(fitted, weights=np.array(WEIGHTS)).to_bytes()
    name = artifacts.add(data)
    Path(artifacts.__file__).with_name(f"{name}.npz").write_bytes(data)
    print(f"{name}, from {len(pairs):,} pairs")


if __name__ == "__main__":
    main()
