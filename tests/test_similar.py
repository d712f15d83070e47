import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from indexing import FILES, paths, record_embedding, write

from p3fusion import P3Error
from p3fusion_chroma import open_index
from p3fusion_cli.main import main

AREA = "def circle_area(radius):\n    return math.pi * radius * radius\n"
SLUG = "def slugify(title):\n    return title.lower().replace(' ', '-')\n"
LONG = "def migrate(db):\n" + "".join(f"    db.execute(step_{n}, timeout)\n" for n in range(120))
CELLS = [{"cell_type": "code", "source": text} for text in ("import math", AREA)]
TREE = FILES | {
    "src/helpers.py": f"{AREA}\n\n{SLUG}",
    "copies/area.py": AREA,
    "copies/slug.py": SLUG,
    "src/long.py": LONG,
    "notes.ipynb": json.dumps({"nbformat": 4, "metadata": {}, "cells": CELLS}),
    ".env": "TOKEN=1\n",
}


@pytest.fixture(scope="module")
def index(tmp_path_factory, tiny_models):
    with open_index(write(tmp_path_factory.mktemp("similar"), TREE), models=tiny_models) as index:
        index.ingest()
        yield index


def run(*arguments):
    return CliRunner().invoke(main, ["similar", *arguments], catch_exceptions=False)


@pytest.mark.parametrize("mode", ["hybrid", "dense", "keyword"])
@pytest.mark.parametrize(("line", "copy"), [(2, "copies/area.py"), (5, "copies/slug.py")])
def test_each_of_two_functions_in_one_chunk_finds_its_own_copy(index, mode, line, copy):
    best = index.similar("src/helpers.py", line, mode=mode)[0]
    assert (best.path, best.score) == (copy, pytest.approx(1, abs=0.01))


@given(st.integers(1, 121))
def test_no_part_of_a_long_definition_is_its_own_result(index, line):
    hits = index.similar("src/long.py", line, 3, mode="keyword")
    assert "src/long.py" not in paths(hits)
    assert hits == index.similar("src/long.py", 1, 3, mode="keyword")


def test_any_spelling_of_the_file_leaves_the_example_out(index):
    expected = index.similar("copies/slug.py", 1)
    assert "copies/slug.py" not in paths(expected)
    for file in ("./copies/slug.py", "src/../copies/slug.py", str(index.root / "copies/slug.py")):
        assert index.similar(file, 1) == expected


def test_definition_that_is_a_chunk_runs_no_model(index, monkeypatch):
    embedded = record_embedding(monkeypatch)
    assert len(index.similar("copies/slug.py", 1, 4)) == 4
    assert embedded == []


def test_filters_apply_before_the_limit(index):
    assert paths(index.similar("copies/slug.py", 1, 1, language="javascript")) == ["web/app.js"]
    assert paths(index.similar("copies/slug.py", 1, 1, path="README.md")) == ["README.md"]


def test_line_of_a_notebook_counts_within_its_cell(index):
    assert index.similar("notes.ipynb", 2, cell=2)[0].path == "copies/area.py"


def test_lines_are_those_of_the_file_as_it_is_now(tmp_path, tiny_models):
    with open_index(write(tmp_path, {"a.py": SLUG, "b.py": SLUG}), models=tiny_models) as index:
        index.ingest(keyword_only=True)
        write(tmp_path, {"a.py": "\n" * 20 + SLUG.replace("lower", "upper"), "new.py": SLUG})
        assert paths(index.similar("a.py", 21)) == ["b.py"]
        assert "b.py" in paths(index.similar("new.py", 1))


def test_copy_that_has_no_vector_yet_is_found_by_its_words(tmp_path, tiny_models):
    with open_index(write(tmp_path, FILES | {"a.py": SLUG}), models=tiny_models) as index:
        index.ingest()
        write(tmp_path, {"b.py": SLUG.replace("lower", "upper")})
        index.ingest(keyword_only=True)
        assert "b.py" in paths(index.similar("a.py", 1, 2))
        assert "b.py" not in paths(index.similar("a.py", 1, mode="dense"))


def test_real_models_find_a_translation_that_shares_no_name(tmp_path, small_embedder):
    files = {
        "a.py": "def gcd(a, b):\n    while b:\n        a, b = b, a % b\n    return a\n",
        "b.js": "function euclid(x, y) {\n  return y === 0 ? x : euclid(y, x % y);\n}\n",
    }
    with open_index(write(tmp_path, FILES | files), pair="small") as index:
        index.ingest()
        assert index.similar("a.py", 2)[0].path == "b.js"


@pytest.mark.parametrize(
    ("file", "line", "cell", "message"),
    [
        ("missing.py", 1, None, "there is no file missing.py"),
        ("src", 1, None, "there is no file src"),
        ("../other.py", 1, None, "is outside"),
        pytest.param("a" * 300, 1, None, "there is no file", id="overlong"),
        ("caf\udce9.py", 1, None, "there is no file"),
        (".env", 1, None, r"left out of the index \(secret\)"),
        ("copies/area.py", 3, None, "lines 1 to 2"),
        ("copies/area.py", 0, None, "lines 1 to 2"),
        ("notes.ipynb", 1, None, "Name the cell"),
        ("notes.ipynb", 1, 9, "no cell 9"),
    ],
)
def test_place_without_code_is_a_clear_error(index, file, line, cell, message):
    with pytest.raises(P3Error, match=message):
        index.similar(file, line, cell=cell)


@pytest.mark.parametrize("place", ["helpers.py:5", "helpers.py:5-6", "src/helpers.py:5:12"])
def test_command_takes_a_place_as_people_write_it(index, monkeypatch, place):
    monkeypatch.chdir(index.root / "src")
    results = json.loads(run(place, "-k", "1", "--json").stdout)["results"]
    assert [result["path"] for result in results] == ["copies/slug.py"]


def test_command_without_a_line_is_a_usage_error():
    result = run("src/helpers.py")
    assert result.exit_code == 2
    assert "such as src/retry.py:42" in result.stderr
