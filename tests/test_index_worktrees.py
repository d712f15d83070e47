"""The worktrees of one repository reuse each other's vectors, and share no file."""

import shutil

import pytest
from indexing import FILES, assert_equals_fresh, git, holders, record_embedding, write

from p3fusion_chroma import open_index

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture
def main(tmp_path):
    git(write(tmp_path / "main", FILES), "init", "-q")
    git(tmp_path / "main", "add", ".")
    git(tmp_path / "main", "commit", "-qm", "all")
    return tmp_path / "main"


def worktree(main, name="task"):
    git(main, "worktree", "add", "-q", main.parent / name)
    return main.parent / name


def ingest(root, **options):
    with open_index(root, **options) as index:
        return index.ingest().embedded


def test_worktree_takes_the_pair_and_embeds_only_what_differs(main, tiny_models, monkeypatch):
    ingest(main, models=tiny_models)
    task = write(worktree(main), {"src/retry.py": "x = 1\n"})
    embedded = record_embedding(monkeypatch)
    with open_index(task) as index:
        assert (index.ingest().embedded, embedded) == (1, ["x\nx = 1"])
        assert ingest(write(main, {"merged.py": "x = 1\n"})) == 0
        shutil.rmtree(main)
        assert_equals_fresh(index, main.parent / "fresh")


def test_subfolder_and_named_db_reuse_vectors_too(main, tiny_models, tmp_path):
    ingest(main, models=tiny_models, db=tmp_path / "db")
    assert ingest(worktree(main), db=tmp_path / "db", collection="task") == 0
    ingest(main, models=tiny_models)
    assert ingest(worktree(main, "other") / "src") == 0


def test_vectors_of_another_pair_are_not_taken(main, tiny_models, other_tiny_models):
    ingest(main, models=tiny_models)
    assert ingest(worktree(main), models=other_tiny_models) == 4


def test_damaged_index_of_another_worktree_is_passed_over(main, tiny_models):
    write(main, {".p3fusion/code.catalog.sqlite": "no database " * 100})
    assert ingest(worktree(main), models=tiny_models) == 4


def test_index_that_a_branch_brings_along_is_not_trusted(main, tiny_models):
    ingest(review := worktree(main), models=tiny_models)
    git(review, "add", "-f", ".p3fusion")
    assert ingest(main, models=tiny_models) == 4


def test_text_stays_only_in_the_indexes_whose_trees_hold_it(main, tiny_models, tmp_path):
    secret = {"local.yml": "mascot: zebraquokka\n"}
    ingest(write(main, secret), models=tiny_models)
    task, other = write(worktree(main), secret), worktree(main, "other")
    assert ingest(task) == ingest(other) == 0
    assert holders(other, "zebraquokka") == []
    for root in (main, task):
        assert holders(root / ".p3fusion", "zebraquokka")
        ingest(write(root, {"local.yml": None}))
    assert holders(tmp_path, "zebraquokka") == []
