"""Scoring searches by file and by function, on the user's questions and on mined ones."""

import json

import pytest
import pytrec_eval
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from indexing import git, write

from p3fusion import P3Error
from p3fusion.diagnostics.evaluation import evaluate_index
from p3fusion.diagnostics.questions import Files, Place, Question, read_questions
from p3fusion.diagnostics.scores import score_searches
from p3fusion.source import parse_source
from p3fusion_chroma import open_index
from p3fusion_cli.main import main

TREE = {
    "shop/cart.py": (
        "class Cart:\n    def add(self, item):\n        self.items.append(item)\n\n"
        "    def total(self):\n        prices = [item.price for item in self.items]\n"
        "        return sum(prices)\n"
    ),
    "shop/tax.py": "RATE = 0.2\n\n\ndef total(net):\n    return net * (1 + RATE)\n",
    "Mail.java": "class Mail {\n  void send(Url u) {}\n  void a() {}\n  void send(int n) {}\n}\n",
}
FILES = Files(TREE, lambda path: parse_source(path, TREE[path]).definitions)
TOTAL = Place("shop/cart.py", (5, 7))
FRUITS = "apple banana cherry damson elder fig grape hazel kiwi lemon mango nectarine olive"
GOODS = [f"{fruit}_{form}" for fruit in FRUITS.split() for form in ("jam", "pie")]


def questions_in(folder, *rows):
    (folder / "asked.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "asked.jsonl"


def scored(answers, results):
    searches = [("collection", lambda *_: results)]
    return score_searches([Question("why", tuple(answers))], searches, {}, 0)


@pytest.mark.parametrize(
    ("row", "answers"),
    [
        ({"path": ["Mail.java", "./shop/tax.py"]}, [[Place("Mail.java")], [Place("shop/tax.py")]]),
        ({"symbol": "Cart.total"}, [[TOTAL]]),
        ({"path": "shop/cart.py", "symbol": "total"}, [[TOTAL]]),
        ({"path": "shop/cart.py", "lines": 6}, [[TOTAL]]),
        ({"path": "shop/cart.py", "lines": [6, 7]}, [[TOTAL]]),
        ({"path": "shop/cart.py", "lines": "3 - 6"}, [[Place("shop/cart.py", (3, 6))]]),
        ({"symbol": "send"}, [[Place("Mail.java", (2, 2)), Place("Mail.java", (4, 4))]]),
    ],
)
def test_a_question_names_files_a_symbol_or_lines(tmp_path, row, answers):
    [question] = read_questions(questions_in(tmp_path, {"question": "why", **row}), FILES)
    assert question.answers == tuple(map(tuple, answers))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"path": ["Mail.java", "gone.py"]}, '"gone.py" is not in the index'),
        ({}, 'needs a "path" or a "symbol"'),
        ({"symbol": "otal"}, "not defined in any file"),
        ({"symbol": "total"}, "defined in shop/cart.py and shop/tax.py"),
        ({"path": "Mail.java", "symbol": "total"}, "not defined in Mail.java"),
        ({"lines": 3}, 'exactly one "path"'),
        ({"path": "Mail.java", "lines": "9-3"}, "must read like 12 or 12-30"),
        ({"path": "Mail.java", "lines": "3-Jan"}, "must read like 12 or 12-30"),
    ],
)
def test_an_answer_that_cannot_be_placed_names_its_line(tmp_path, row, message):
    file = questions_in(tmp_path, {"question": "a", "path": "Mail.java"}, {"question": "b", **row})
    with pytest.raises(P3Error, match=f"line 2: .*{message}"):
        read_questions(file, FILES)


def test_the_right_file_with_the_wrong_function_counts_by_file_alone():
    other = Place("shop/tax.py", (5, 7))
    found = scored([(TOTAL,)], [other, other, Place("shop/cart.py", (2, 3)), TOTAL])
    assert found.means("collection")["mrr"] == 1 / 2
    assert found.by_function.means("collection")["mrr"] == 1 / 4
    assert scored([(Place("shop/cart.py"),)], [TOTAL]).by_function is None


@given(
    st.lists(st.integers(0, 29), unique=True, min_size=1), st.sets(st.integers(0, 29), min_size=1)
)
def test_both_units_agree_with_trec_eval(ranking, right):
    names = ("ndcg_cut_10", "recip_rank", "recall_10")
    judge = pytrec_eval.RelevanceEvaluator({"q": {str(n): 1 for n in right}}, set(names))
    expected = judge.evaluate({"q": {str(n): -float(at) for at, n in enumerate(ranking)}})["q"]
    found = scored(
        [(Place(str(n), (1, 9)),) for n in right], [Place(str(n), (9, 12)) for n in ranking]
    )
    for table in (found, found.by_function):
        assert table.scores["collection"][0] == pytest.approx([expected[name] for name in names])


@given(*[st.lists(st.tuples(st.integers(1, 20), st.integers(0, 20)), min_size=1, unique=True)] * 2)
def test_no_overlap_of_results_and_answers_scores_above_one(results, answers):
    results, answers = (
        [Place("a", (n, n + more)) for n, more in each] for each in (results, answers)
    )
    found = scored([(each,) for each in answers], results)
    assert (found.by_function.scores["collection"] <= 1 + 1e-9).all()


def commit_goods(root):
    """Each commit adds one function, and its subject has that function's words."""
    git(root, "init", "-q")
    for number, name in enumerate(GOODS):
        with (root / f"shelf{number % 3}.py").open("a") as file:
            file.write(f'def sell_{name}(order):\n    """Hand over item number {number}."""\n')
            file.write(f"    return order.take(shelf={number}, wrapped=True, paid=False)\n\n\n")
        subject = f"Let customers order {name.replace('_', ' ')} too"
        git(root, "add", ".")
        git(root, "commit", "-q", "-m", subject)
    return root


@pytest.fixture(scope="module")
def repository(tmp_path_factory, tiny_models):
    root = commit_goods(tmp_path_factory.mktemp("repository"))
    with open_index(root, models=tiny_models) as index:
        index.ingest()
    return root


def run(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def test_commit_messages_score_the_searches_beside_the_members(repository, monkeypatch):
    monkeypatch.chdir(repository)
    by_file = json.loads(run("--json").stdout)
    by_function = by_file["by_function"]
    assert (by_file["unit"], by_function["unit"]) == ("file", "function")
    assert by_file["queries"] == by_function["queries"] == len(GOODS)
    for table in (by_file, by_function):
        assert {"first", "second", "default", "keyword", "dense", "hybrid"} < set(table["methods"])
        assert table["methods"]["keyword"]["recall@10"] == 1
    # The tiny models' weights are random.
    assert by_function["methods"]["dense"]["mrr"] < 0.7 < by_function["methods"]["keyword"]["mrr"]


def test_the_verdict_names_the_baseline_or_how_to_give_one(repository, tiny_models, monkeypatch):
    monkeypatch.chdir(repository)
    file = questions_in(repository.parent, {"question": "fig jam", "symbol": "sell_fig_jam"})
    plain, compared = run(file).stdout, run(file, "--baseline", tiny_models[0]).stdout
    assert all(each in plain for each in ("by file", "by function", "--baseline MODEL"))
    assert " baseline: " in compared
    assert "--baseline" not in compared


def test_doc_comments_never_score_a_search_of_the_text_that_holds_them(repository, monkeypatch):
    monkeypatch.chdir(repository)
    found = json.loads(run("--mine", "comments", "--json").stdout)
    assert found["queries"] == len(GOODS)
    assert not {"keyword", "dense", "hybrid"} & set(found["methods"])


def test_commits_are_not_mined_from_a_tree_whose_lines_have_moved(repository, monkeypatch):
    monkeypatch.chdir(repository)
    file = repository / "shelf0.py"
    text = file.read_text()
    file.write_text(f"import os\n{text}")
    try:
        refused, fallen_back = run("--mine", "commits"), run()
    finally:
        file.write_text(text)
    assert "Run `p3fusion ingest` first" in refused.stderr
    assert (refused.exit_code, fallen_back.exit_code) == (1, 0)
    assert "Doc comments are used" in fallen_back.stderr
    assert "vectors alone" in fallen_back.stdout


def test_keywords_are_not_passed_off_as_hybrid_search(tmp_path, tiny_models):
    file = questions_in(tmp_path, {"question": "tax rate", "path": "shop/tax.py"})
    with open_index(write(tmp_path / "tree", TREE), models=tiny_models) as index:
        index.ingest(keyword_only=True)
        methods = evaluate_index(index, file).scores
    assert "keyword" in methods
    assert not {"dense", "hybrid"} & set(methods)
