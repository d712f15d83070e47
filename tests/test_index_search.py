import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from indexing import FILES, many, paths, write

from p3fusion import P3Error
from p3fusion.index import EmptyFilter, dense
from p3fusion.index.scope import Scope
from p3fusion.index.storage.catalog import Catalog
from p3fusion_chroma import open_index

MODES = ["hybrid", "dense", "keyword"]
NOTEBOOK = {
    "nbformat": 4,
    "metadata": {"kernelspec": {"language": "python"}},
    "cells": [
        {"cell_type": "markdown", "source": "Half an emoji: \ud83d"},
        {"cell_type": "code", "source": ["def plot_losses():\n", "    pass\n"], "outputs": []},
    ],
}


@pytest.fixture(scope="module")
def index(tmp_path_factory, tiny_models):
    files = FILES | many(60, "retry") | {"src2/a.py": "retry = 1\n", "app/[id]/p.ts": "retry()\n"}
    files |= {"study.ipynb": json.dumps(NOTEBOOK), "long.txt": "ab " * 3000}
    with open_index(write(tmp_path_factory.mktemp("tree"), files), models=tiny_models) as index:
        index.ingest()
        yield index


@pytest.fixture
def own(tmp_path, tiny_models):
    with open_index(write(tmp_path, FILES), models=tiny_models) as index:
        index.ingest()
        yield index


@pytest.mark.parametrize("mode", MODES)
def test_every_spelling_of_a_folder_filters_before_the_top_k(index, mode):
    spellings = ["src", "src/", "./src", "src/**", "src/**/*.py"]
    results = [index.search("retry config", 2, mode=mode, path=path) for path in spellings]
    assert set(paths(results[0])) == {"src/retry.py", "src/config.py"}
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("mode", MODES)
def test_paths_and_languages_combine(index, mode):
    def found(**scope):
        return set(paths(index.search("retry", mode=mode, **scope)))

    assert found(path="app/[id]") == found(path="*.ts") == {"app/[id]/p.ts"}
    assert found(path=["src2", "app"], language="Python") == {"src2/a.py"}
    assert found(path="{app,src2}/**/*.{py,ts}") == {"app/[id]/p.ts", "src2/a.py"}
    assert found(path=Path("src2")) == found(path=[Path("src2/a.py")]) == {"src2/a.py"}


@pytest.mark.parametrize(
    ("scope", "cause"),
    [
        ({"path": "nowhere"}, "matches nowhere"),
        ({"path": "retry.py"}, "as in src/retry.py"),
        ({"language": "cobol"}, r"none is in cobol.\nThere is markdown"),
        ({"path": "web", "language": "python"}, r"matches web \(python\)"),
    ],
)
def test_filter_that_selects_no_file_is_said_so(index, scope, cause):
    with pytest.raises(EmptyFilter, match=cause):
        index.search("retry", **scope)
    with pytest.raises(EmptyFilter, match=cause):
        index.similar("src/retry.py", 1, **scope)


def test_braces_that_spell_out_too_much_are_refused():
    with pytest.raises(P3Error, match="alternatives"):
        Scope.of("{a,b}" * 40, None)


@pytest.mark.parametrize(
    ("glob", "held"),
    [
        ("src/*.py", "src/a.py"),
        ("src/*", "src/a.py src/test/b.py src/test/deep/c.py"),
        ("**/test/**/*.py", "src/test/b.py src/test/deep/c.py test/x/d.py"),
        ("[?.py", ""),
        ("./*.py", ""),
        ("a.p?", "src/a.py"),
        ("s*/?.py", "src/a.py"),
        ("!odd\\", "!odd\\/e.py"),
    ],
)
def test_only_a_double_star_crosses_folders(glob, held):
    files = ["src/a.py", "src/test/b.py", "src/test/deep/c.py", "test/x/d.py", "!odd\\/e.py"]
    assert [path for path in files if Scope.of(glob, None).holds(path, "python")] == held.split()


@pytest.mark.parametrize(
    ("name", "language"),
    [("py", "python"), (".RS", "rust"), ("C++", "cpp"), ("c#", "csharp"), ("typescript", "tsx")],
)
def test_language_is_known_by_its_suffix_too(name, language):
    assert Scope.of(None, name).holds("a", language)
    assert not Scope.of(None, name).holds("a", "c")


def test_filter_that_matches_more_files_than_one_statement_takes(index, monkeypatch):
    monkeypatch.setattr(dense, "_NARROW_SHARE", 0)
    monkeypatch.setattr(dense, "_MOST_SIFTED", 0)
    expected = index.search("retry", mode="dense", path="src")
    crowd, real = {f"src/{n}.py": [] for n in range(40_000)}, Catalog.ids_by_file
    monkeypatch.setattr(Catalog, "ids_by_file", lambda *given: crowd | real(*given))
    assert index.search("retry", mode="dense", path="src") == expected


@given(
    text=st.sampled_from(["parse", "retry 7", "ab ab"]),
    limit=st.integers(1, 30),
    path=st.lists(st.sampled_from(["src", "gen", "gen/retry_1.md", "*.txt", "web"]), max_size=2),
    language=st.sampled_from([None, None, "markdown", "python"]),
)
def test_dense_search_equals_exact_search_in_any_scope(index, text, limit, path, language):
    scope = Scope.of(path, language)
    inside = [scope.holds(entry.path, entry.chunk.language) for entry in index.chunks()]
    assume(any(inside))
    vectors = index.embedder.fuse(*index.member_vectors())[inside]
    exact = np.sort(vectors @ index.embedder.embed_queries([text])[0])[::-1][:limit]
    hits = index.search(text, limit, mode="dense", path=path, language=language)
    assert [hit.score for hit in hits] == pytest.approx(exact, 1e-4)


@pytest.mark.parametrize(
    "text", ['"retry', "retry NOT", "retry*", "(retry] OR {", "retry \udce9\0"]
)
def test_query_syntax_is_only_text(index, text):
    assert index.search(text, path="src")[0].path == "src/retry.py"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((" \n",), "empty"),
        (("x" * 200_001,), "200,000"),
        (("x", 0), "1 to 1,000"),
        (("x", 1001), "1 to"),
    ],
)
def test_query_past_a_limit_is_refused(index, arguments, cause):
    with pytest.raises(P3Error, match=cause):
        index.search(*arguments)


def test_hit_in_a_notebook_names_its_cell(index):
    hit = index.search("plot_losses")[0]
    assert (hit.path, hit.cell, hit.start_line) == ("study.ipynb", 2, 1)


def test_hit_follows_its_code_when_lines_are_added_above(own, tmp_path):
    padding = "".join(f"def pad{n}():\n    return {'1 + ' * 300}1\n\n\n" for n in range(2))
    write(tmp_path, {"src/retry.py": padding + FILES["src/retry.py"]})
    hit = own.search("retry_request")[0]
    lines = (tmp_path / hit.path).read_text().splitlines()
    assert (hit.stale, hit.symbol) == (False, "retry_request")
    assert hit.text == "\n".join(lines[hit.start_line - 1 : hit.end_line])
    assert hit.end_line == 11


def test_hit_whose_code_is_gone_is_marked_stale(own, tmp_path):
    write(tmp_path, {"src/retry.py": "x = 1\n"})
    (tmp_path / "src/config.py").unlink()
    stale = {hit.path for hit in own.search("anything", mode="dense") if hit.stale}
    assert stale == {"src/retry.py", "src/config.py"}


def test_status_tells_stale_and_skipped_files(own, tmp_path):
    write(tmp_path, {"logo.dat": bytes(range(256))})
    own.ingest()
    write(tmp_path, {"README.md": FILES["README.md"], "web/app.js": "let a\n", "new.py": "b = 1\n"})
    (tmp_path / "src/config.py").unlink()
    status = own.status()
    assert status.stale == ["new.py", "src/config.py", "web/app.js"]
    assert [(each.path, each.reason) for each in status.skipped] == [("logo.dat", "binary")]
    assert (status.files, status.chunks, status.embedded) == (4, 4, 4)
    on_disk = sum(file.stat().st_size for file in (tmp_path / ".p3fusion").rglob("*"))
    assert status.size_bytes == on_disk
