"""What a hit shows: a whole definition, the line that matched, and whether to believe it."""

import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from test_ranking import function, paths, write
from test_source_languages import SAMPLES

from llama_index.retrievers.p3fusion import P3Retriever
from p3fusion.index import EmptyFilter
from p3fusion.source import parse_source
from p3fusion.source.passages import cut_passages
from p3fusion_chroma import open_index
from p3fusion_cli.main import main


def steps(count, start=0):
    return "".join(f"    total = total + weigh(parcel, {n}) * rate\n" for n in range(start, count))


SETTLE = f"def settle(parcel):\n{steps(80)}    refund(parcel.deposit)\n{steps(100, 80)}"
SORT = (
    f"def sort_parcels(\n    depot,\n):\n{steps(200)}    quarantine(parcel.customs)\n"
    f"{steps(300, 200)}"
)
FILES = {
    "src/settle.py": SETTLE,
    "src/sorting.py": SORT,
    "src/bank.go": 'package bank\n\nimport "errors"\n\nfunc Open() int { return 1 }\n\n'
    'func Close() error { return errors.New("ledger") }\n',
    "src/limits.py": "MAX_ITEMS = 40\n# In kilograms.\nMAX_WEIGHT = 30\n",
    "src/scale.py": "class Scale:\n    unit = 1\n\n    def tare(self):\n        def zero():\n"
    "            return 0\n\n        return zero()\n",
    "src/tests/cart.test.js": "describe('cart', () => {\n  it('forgets a voucher', () => {\n"
    "    expect(1).toBe(1)\n  })\n  it('adds an item', () => {\n    expect(2).toBe(2)\n  })\n})\n",
    "tests/test_refund.py": function("test_refund", "The deposit is refunded."),
    "README.md": "# Depot\n\nIt sorts.\n\n## Tariffs\n\nBy zone.\n\nIslands cost more.\n\n## End\n",
}


@pytest.fixture(scope="module")
def depot(tmp_path_factory, tiny_models):
    root = tmp_path_factory.mktemp("depot")
    write(root, FILES)
    with open_index(root, models=tiny_models) as index:
        index.ingest()
        yield index


def first(index, text, **options):
    return index.search(text, mode="keyword", **options)[0]


def test_pieces_of_one_function_make_one_whole_hit(depot):
    assert len([each for each in depot.chunks() if each.path == "src/settle.py"]) > 2
    for mode in ("keyword", "hybrid", "dense"):
        (hit,) = depot.search("refund the deposit", mode=mode, path="src/settle.py")
        assert (hit.text, hit.symbol, hit.partial) == (SETTLE.rstrip(), "settle", False)
        assert (hit.start_line, hit.line, hit.end_line) == (1, 82, 102)


def test_long_function_gives_its_matching_part_and_its_signature(depot):
    (hit,) = depot.search("quarantine at customs", mode="keyword", path="src/sorting.py")
    assert (hit.partial, hit.line, hit.signature) == (
        True,
        204,
        "def sort_parcels(\n    depot,\n):",
    )
    assert hit.text.split("\n") == SORT.split("\n")[hit.start_line - 1 : hit.end_line]
    assert hit.start_line < 204 < hit.end_line < hit.start_line + 120


@pytest.mark.parametrize(
    ("query", "symbol", "lines", "line"),
    [
        ("Close", "Close", (7, 7), 7),
        ("the ledger", "Close", (7, 7), 7),
        ("MAX_WEIGHT", "MAX_WEIGHT", (2, 3), 3),
        ("Scale", "Scale", (1, 8), 1),
        ("zero", "Scale.tare.zero", (5, 6), 5),
        ("tests for the voucher", "cart > forgets a voucher", (2, 4), 2),
        ("what islands cost", "Depot > Tariffs", (5, 9), 9),
    ],
)
def test_hit_is_named_for_what_matched_and_not_for_a_neighbour(depot, query, symbol, lines, line):
    hit = first(depot, query)
    assert (hit.symbol, (hit.start_line, hit.end_line), hit.line) == (symbol, lines, line)
    assert not hit.partial


@given(
    st.sampled_from(["parcel total", "return", "zero tare unit", "expect", "sorts zone"]),
    st.booleans(),
)
def test_every_hit_is_its_lines_and_none_repeats_another(depot, text, by_vectors):
    hits = depot.search(text, 30, mode="hybrid" if by_vectors else "keyword")
    assert hits
    for at, hit in enumerate(hits):
        assert (
            hit.text.split("\n") == FILES[hit.path].split("\n")[hit.start_line - 1 : hit.end_line]
        )
        assert hit.start_line <= hit.line <= hit.end_line
        earlier = [each for each in hits[:at] if each.path == hit.path]
        assert not any(each.start_line <= hit.line <= each.end_line for each in earlier)


@given(st.sampled_from(sorted(SAMPLES)), st.integers(1, 200))
def test_each_line_with_a_word_is_in_one_passage(language, statements):
    text = SAMPLES[language].with_statements(statements)
    parsed = parse_source(SAMPLES[language].path, text)
    passages = list(cut_passages(parsed.chunks, parsed.definitions))
    held = [n for each in passages for n in range(each.start_line, each.end_line + 1)]
    worded = {
        n
        for n, line in enumerate(text.split("\n"), 1)
        if any(map(str.isalnum, line.replace("end", "")))
    }
    assert held == sorted(set(held))
    assert worded <= set(held)


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        ("tests/", set()),
        ("./tests", {"src/tests/cart.test.js"}),
        (["*.js"], {"tests/test_refund.py"}),
        (["test_refund.py", "src/tests/**"], set()),
    ],
)
@pytest.mark.parametrize("mode", ["keyword", "dense"])
def test_exclude_leaves_paths_out_of_one_search(depot, exclude, left, mode):
    found = set(paths(depot.search("refund voucher", 50, mode=mode, exclude=exclude)))
    assert {path for path in found if "tests/" in path} == left
    assert "src/settle.py" in found


def test_excluding_everything_is_said(depot):
    with pytest.raises(EmptyFilter, match="selects no file"):
        depot.search("refund", path="src", exclude="src/")


def test_edited_function_is_shown_as_it_is_now(tmp_path):
    write(tmp_path, {"a.py": SETTLE})
    with open_index(tmp_path) as index:
        index.ingest(keyword_only=True)
        write(tmp_path, {"a.py": f"import os\n\n{SETTLE}    return total\n"})
        hit = first(index, "refund the deposit")
    assert (hit.start_line, hit.line, hit.end_line, hit.stale) == (3, 84, 105, False)


def test_answer_is_doubtful_only_when_nothing_fits(tmp_path, small_embedder):
    write(tmp_path, FILES)
    unanswerable = ["zzqx wvvk plorth", "render a shader on the graphics card at each return"]
    with open_index(tmp_path, settings=small_embedder.settings) as index:
        index.ingest()
        for mode in ("keyword", "hybrid"):
            asked = [*unanswerable, "refund the deposit", "MAX_ITEMS"]
            assert [q for q in asked if index.search(q, mode=mode).doubtful] == unanswerable


def test_command_line_has_the_line_the_filters_and_the_notice(depot, monkeypatch):
    monkeypatch.chdir(depot.root)

    def query(*arguments):
        return CliRunner().invoke(main, ["query", "--mode", "keyword", *arguments])

    assert query("refund", "--format", "grep", "--exclude", "tests/").stdout == (
        "src/settle.py:82:    refund(parcel.deposit)\n"
    )
    each_file = json.loads(query("return", "--files", "--json").stdout)
    assert sorted(hit["path"] for hit in each_file["results"]) == ["src/bank.go", "src/scale.py"]
    assert query("quarantine", "-k", "1").stdout.split("\n")[1:5] == [
        "def sort_parcels(",
        "    depot,",
        "):",
        "...",
    ]
    lost = query("render a shader on the graphics card at each return", "--json")
    assert json.loads(lost.stdout)["doubtful"]
    assert "Nothing fits" in lost.stderr


def test_retriever_has_the_filters_and_shows_a_model_the_signature(depot):
    nodes = P3Retriever(depot, mode="keyword", per_file=True, exclude="settle.py").retrieve(
        "quarantine parcel"
    )
    assert [each.metadata["path"] for each in nodes] == ["src/sorting.py"]
    assert "def sort_parcels(" in nodes[0].node.get_content("llm")
    assert "doubtful" not in nodes[0].metadata
    lost = P3Retriever(depot, mode="keyword").retrieve("render a shader on the card at each return")
    assert lost[0].metadata["doubtful"]
