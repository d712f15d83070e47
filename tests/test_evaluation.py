import json

import numpy as np
import pytest
import pytrec_eval
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from p3fusion import P3Embedder, P3Error
from p3fusion.diagnostics.datasets import read_beir
from p3fusion.diagnostics.evaluation import evaluate
from p3fusion.fusion.metrics import paired_difference, score_ranking
from p3fusion_cli.main import main

TOPICS = {
    "send an email": "def send_email(to, body):\n    smtp.sendmail(SENDER, to, body)",
    "sort a list": "def quicksort(items):\n    return partition(items, items[0])",
    "fetch a web page": "def download(url):\n    return urlopen(url).read()",
}


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def beir(tmp_path):
    (tmp_path / "qrels").mkdir()
    for name, texts in (("corpus", TOPICS.values()), ("queries", [*TOPICS, "never judged"])):
        rows = [{"_id": f"{name[0]}{i}", "text": text} for i, text in enumerate(texts)]
        write_lines(tmp_path / f"{name}.jsonl", rows)
    judged = "".join(f"q{i}\tc{i}\t1\n" for i in range(3))
    (tmp_path / "qrels" / "test.tsv").write_text(f"query-id\tcorpus-id\tscore\n{judged}q0\tc1\t0\n")
    return tmp_path


@given(
    st.permutations(range(30)), st.dictionaries(st.integers(0, 29), st.integers(1, 3), min_size=1)
)
def test_metrics_agree_with_trec_eval(scores, gains):
    names = ("ndcg_cut_10", "recip_rank", "recall_10")
    judge = pytrec_eval.RelevanceEvaluator({"q": {str(i): g for i, g in gains.items()}}, set(names))
    expected = judge.evaluate({"q": {str(i): float(s) for i, s in enumerate(scores)}})["q"]
    assert score_ranking(np.array(scores), gains) == pytest.approx([expected[n] for n in names])


def test_scoring_everything_alike_earns_nothing():
    assert score_ranking(np.zeros(50), {49: 1}) == (0, 1 / 50, 0)


def test_the_interval_is_that_of_a_mean():
    gaps = np.random.default_rng(1).normal(0.02, 0.1, 400)
    found = paired_difference(gaps)
    margin = 1.96 * gaps.std() / 20
    assert (found.low, found.high) == pytest.approx(
        gaps.mean() + np.array([-margin, margin]), abs=1e-3
    )


def test_one_pass_of_each_model_gives_every_row(beir, small_embedder, monkeypatch):
    embedded, embed = [], P3Embedder.embed_members

    def recording(self, texts, *role):
        embedded.extend(texts)
        return embed(self, texts, *role)

    monkeypatch.setattr(P3Embedder, "embed_members", recording)
    methods = evaluate(small_embedder, read_beir(beir)).to_dict()["methods"]
    assert sorted(embedded) == sorted([*TOPICS, *TOPICS.values()])
    assert {"first", "second", "literal", "mean", "pythagorean2", "concat"} < set(methods)
    assert methods["default"]["ndcg@10"] == 1


def test_the_command_scores_a_baseline_too(beir, tiny_models, monkeypatch):
    monkeypatch.chdir(beir)
    arguments = ["evaluate", ".", "--model", tiny_models[0], "--model", tiny_models[1]]
    result = CliRunner().invoke(main, [*arguments, "--baseline", tiny_models[1], "--json"])
    methods = json.loads(result.stdout)["methods"]
    assert methods["baseline"] == methods["second"]
    assert "On 3 queries over 3 documents" in CliRunner().invoke(main, arguments).stdout


def test_questions_are_scored_on_the_index(tmp_path, small_embedder, monkeypatch):
    (tmp_path / "tree").mkdir()
    monkeypatch.chdir(tmp_path / "tree")
    for i, code in enumerate(TOPICS.values()):
        (tmp_path / "tree" / f"m{i}.py").write_text(code)
    rows = "".join(f"{question};.\\m{i}.py\r\n" for i, question in enumerate(TOPICS))
    (tmp_path / "asked.csv").write_text(f"Question;Path\r\n{rows}", encoding="utf-8-sig")
    CliRunner().invoke(main, ["ingest", "--pair", "small"])
    result = CliRunner().invoke(main, ["evaluate", "../asked.csv", "--json"])
    assert json.loads(result.stdout)["methods"]["default"]["mrr"] == 1
    assert "at least 20 functions" in CliRunner().invoke(main, ["evaluate"]).stderr


@pytest.mark.parametrize(
    ("row", "message"),
    [("q9\tc0\t1", '"q9" is not in queries'), ("q0\tc9\t1", "corpus"), ("q0\tc0\tnan", "number")],
)
def test_a_bad_judgment_names_its_line(beir, row, message):
    with (beir / "qrels" / "test.tsv").open("a") as file:
        file.write(row)
    with pytest.raises(P3Error, match=f"line 6: .*{message}"):
        read_beir(beir)


def test_a_missing_split_lists_the_others(beir):
    with pytest.raises(P3Error, match=r"dev\.tsv does not exist.*are: test"):
        read_beir(beir, "dev")


def test_a_query_does_not_compete_with_its_own_copy(beir):
    write_lines(beir / "queries.jsonl", [{"_id": "c0", "text": TOPICS["send an email"]}])
    (beir / "qrels" / "test.tsv").write_text("query-id\tcorpus-id\tscore\nc0\tc1\t1\n")
    documents = np.array([[1, 0], [1, 1], [0, 1.0]])
    assert read_beir(beir).score(documents[:1], documents)[0, 0] == 1
