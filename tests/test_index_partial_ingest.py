"""An ingest that is told which paths have changed."""

import shutil
from random import Random

import pytest
from indexing import FILES, write

from p3fusion import P3Error
from p3fusion_chroma import open_index


@pytest.fixture
def index(tmp_path):
    with open_index(write(tmp_path / "tree", FILES)) as index:
        index.ingest(keyword_only=True)
        yield index


def test_other_paths_are_not_looked_at(index):
    write(index.root, {"src/retry.py": "x = 1\n", "src.py": "y = 1\n", "web/app.js": None})
    assert not index.is_stale(["README.md"])
    assert index.is_stale(["web"])
    assert {each.path for each in index.listing(["src"])} == {"src/retry.py", "src/config.py"}
    report = index.ingest(keyword_only=True, only=["src"])
    assert (report.changed, report.removed, report.files) == (1, 0, 4)
    assert index.status().stale == ["src.py", "web/app.js"]


def test_naming_each_changed_path_leaves_nothing_for_a_whole_ingest(index):
    random = Random(0)
    names = ["a.py", "b.md", ".env", ".gitignore", "pyvenv.cfg", "CACHEDIR.TAG"]
    folders = ["", "lib/", "lib/lib/", "lib-x/", "lib/node_modules/x/"]
    for step in range(40):
        path = random.choice(folders) + random.choice(names)
        if random.random() < 0.15:
            shutil.rmtree(index.root / (path := random.choice(folders[1:])), ignore_errors=True)
        elif (index.root / path).exists() and random.random() < 0.5:
            write(index.root, {path: None})
        else:
            write(index.root, {path: f"{random.choice(['a.py', 'lib', 'b.md'])}\n# {step}\n"})
        told = index.ingest(keyword_only=True, only=[path])
        whole = index.ingest(keyword_only=True)
        assert (whole.changed, whole.removed, whole.skipped) == (0, 0, told.skipped), path


def test_new_rules_apply_to_the_whole_tree(index):
    assert index.ingest(keyword_only=True, exclude=["web/"], only=["src"]).removed == 1


def test_emptied_tree_is_still_refused(index):
    write(index.root, dict.fromkeys(FILES))
    with pytest.raises(P3Error, match="nothing to index"):
        index.ingest(keyword_only=True, only=["src"])


@pytest.mark.parametrize("path", ["/etc", "../other"])
def test_path_outside_the_tree_is_refused(index, path):
    with pytest.raises(P3Error, match="not a path within the tree"):
        index.ingest(keyword_only=True, only=[path])
