"""`train`, on tiny checkpoints in the default pair's layouts, and what it makes."""

import json
import pickle
import random
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from dataclasses import replace

import chromadb
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from indexing import FILES, command, holders, model_flags, write
from test_commit_pairs import commit

from llama_index.embeddings.p3fusion import P3Embedding
from p3fusion import P3Embedder, P3Error, Settings, consensus, train
from p3fusion.diagnostics.questions import Files, commit_questions
from p3fusion.embedding import artifacts
from p3fusion.embedding.adapters import Adapter
from p3fusion.embedding.pair_files import read_pair
from p3fusion.fusion.vectors import fidelity
from p3fusion.training import learner, run
from p3fusion.training.batches import batches
from p3fusion.training.doc_pairs import is_reserved
from p3fusion.training.examples import Example, mine_examples
from p3fusion.training.objective import smooth_consensus
from p3fusion.training.plan import Plan
from p3fusion_chroma import open_collection, open_index
from p3fusion_cli.main import main

VERBS = [
    "parse",
    "sort",
    "merge",
    "send",
    "count",
    "check",
    "load",
    "print",
    "split",
    "store",
    "open",
    "close",
    "find",
    "wrap",
    "copy",
]
NOUNS = [
    "user",
    "order",
    "table",
    "file",
    "token",
    "queue",
    "line",
    "frame",
    "class",
    "module",
    "name",
    "value",
    "key",
    "path",
]
NOUNS += ["method", "source", "object", "string", "index", "width"]
FUNCTION = '''def {0}_{1}(items):
    """{0} every {1} here."""
    return [{0}({1}) for {1} in items if {1} is not None]

'''
DOCUMENTED = {f"{verb}.py": "".join(FUNCTION.format(verb, n) for n in NOUNS) for verb in VERBS}
TEXTS = [FUNCTION.format(verb, noun) for verb, noun in zip(VERBS, NOUNS, strict=False)]
PLAN = Plan(passes=6, learning_rate=1e-2)
SHORT = Plan(passes=1, learning_rate=1e-2)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return write(tmp_path_factory.mktemp("documented"), DOCUMENTED)


@pytest.fixture(scope="module")
def untrained(tiny_models):
    return P3Embedder(models=tiny_models, precision="fp32", threads=1, device="cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pairs")


@pytest.fixture(scope="module")
def outcome(tree, untrained, folder):
    return train(untrained, [tree], folder / "own.p3pair", alone=folder / "one.p3pair", plan=PLAN)


@pytest.fixture
def file(outcome, folder):
    return folder / "own.p3pair"


@pytest.fixture
def forget_artifacts(outcome, monkeypatch):
    """Makes this a machine that has never seen the pair's file."""

    def forget():
        monkeypatch.setattr(artifacts, "_added", {})
        for name in outcome.settings.pair.artifacts:
            artifacts.cached_path(name).unlink(missing_ok=True)

    return forget


def test_training_lowers_the_held_out_loss_of_each_member_and_of_the_pair(outcome, folder):
    assert outcome.better
    for row in ("first", "second", "pair"):
        assert outcome.after[row].loss < outcome.before[row].loss
    assert outcome.examples + outcome.held_out == len(VERBS) * len(NOUNS)
    assert sorted(each.name for each in folder.iterdir()) == ["one.p3pair", "own.p3pair"]


def test_converted_pair_scores_as_it_did_in_training(outcome, file, tree, untrained):
    held_out = [each for each in mine_examples(tree, 1000) if is_reserved(each.query)]

    def ndcg(embedder):
        queries = embedder.embed_queries([each.query for each in held_out])
        cosines = queries @ embedder.embed_documents([each.code for each in held_out]).T
        ranks = (cosines > cosines.diagonal()[:, None]).sum(axis=1)
        return np.mean((ranks < 10) / np.log2(ranks + 2))

    converted = P3Embedder(file, engine="onnx")
    assert ndcg(converted) == pytest.approx(outcome.after["pair"].ndcg["comments"], abs=0.03)
    assert ndcg(untrained) == pytest.approx(outcome.before["pair"].ndcg["comments"], abs=0.01)
    assert ndcg(converted) > ndcg(untrained) + 0.1
    on_torch = P3Embedder(file, engine="torch", device="cpu").embed_documents(TEXTS)
    assert fidelity(converted.embed_documents(TEXTS), on_torch) > 0.99


def test_adapters_are_part_of_the_fingerprint(outcome, file, untrained):
    assert P3Embedder(file).settings.fingerprint == outcome.settings.fingerprint
    assert not outcome.settings.same_models(untrained.settings)
    assert Settings.from_dict(outcome.settings.to_dict()).pair == outcome.settings.pair
    assert (untrained.settings.to_dict()["format"], outcome.settings.to_dict()["format"]) == (1, 2)


def test_reopened_collection_fetches_its_adapters(file, tmp_path, forget_artifacts):
    with chromadb.PersistentClient(tmp_path) as client:
        collection = open_collection(client, "own", pair=file)
        collection.add(ids=VERBS, documents=TEXTS)
        expected = collection.query(query_texts=["merge every table here"], n_results=3)
    forget_artifacts()
    script = (
        "import chromadb, p3fusion_chroma as p, sys;"
        "c = p.open_collection(chromadb.PersistentClient(sys.argv[1]), 'own', engine='torch');"
        "print(*c.query(query_texts=['merge every table here'], n_results=1)['ids'][0])"
    )
    found = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert found.split() == expected["ids"][0][:1] == ["merge"]


@pytest.mark.parametrize("lost", ["code.catalog.sqlite", "chroma/chroma.sqlite3"])
def test_adapters_travel_with_either_store(outcome, file, tmp_path, forget_artifacts, lost):
    with open_index(write(tmp_path, FILES), pair=file) as index:
        index.ingest()
    forget_artifacts()
    (tmp_path / ".p3fusion" / lost).unlink()
    assert b"retry_request" in subprocess.check_output(command("query", "retry"), cwd=tmp_path)
    assert all(artifacts.read(name) for name in outcome.settings.pair.artifacts)


def test_unpickled_embedding_reads_its_pair_file_again(outcome, file, forget_artifacts):
    embedding = P3Embedding(file)
    vector, stored = embedding.get_text_embedding(TEXTS[0]), pickle.dumps(embedding)
    forget_artifacts()
    assert pickle.loads(stored).get_text_embedding(TEXTS[0]) == vector
    assert all(artifacts.read(name) for name in outcome.settings.pair.artifacts)


def test_member_alone_is_the_better_one_even_if_it_began_as_the_worse(
    tree, untrained, tmp_path, monkeypatch
):
    losses, score = iter([(1, 2), (2, 1)]), run.score_held_out

    def overtaken(*arguments):
        figures, rows = score(*arguments), zip(("first", "second"), next(losses), strict=True)
        return figures | {row: replace(figures[row], loss=loss) for row, loss in rows}

    monkeypatch.setattr(run, "score_held_out", overtaken)
    both, alone = tmp_path / "both.p3pair", tmp_path / "one.p3pair"
    train(untrained, [tree], both, alone=alone, plan=SHORT)
    assert read_pair(alone).members == (read_pair(both).members[1],) * 2


def test_member_alone_gives_its_trained_vectors(outcome, folder):
    leader = min((0, 1), key=lambda i: outcome.after[("first", "second")[i]].loss)
    alone = P3Embedder(folder / "one.p3pair")
    assert alone.settings.members == (outcome.settings.members[leader],) * 2
    own = P3Embedder.from_settings(outcome.settings).embed_members(TEXTS)[leader]
    assert fidelity(alone.embed_documents(TEXTS), own) > 0.99


def test_interrupted_training_ends_where_an_unbroken_one_does(
    tree, untrained, tmp_path, monkeypatch
):
    monkeypatch.setattr(run, "_SAVE_SECONDS", 0)
    whole = train(untrained, [tree], tmp_path / "whole.p3pair", plan=SHORT)
    steps = []

    def observe(stage, done, total):
        steps.extend([done] * (stage == "training"))
        if stage == "training" and steps == [0, 1, 2]:
            raise KeyboardInterrupt

    copy = shutil.copytree(tree, tmp_path / "copy")
    with pytest.raises(KeyboardInterrupt):
        train(untrained, [copy], tmp_path / "cut.p3pair", plan=SHORT, observer=observe)
    (copy / "parse.py").unlink()
    resumed = train(untrained, [copy], tmp_path / "cut.p3pair", plan=SHORT, observer=observe)
    assert steps[:5] == [0, 1, 2, 2, 3]
    assert resumed.settings == whole.settings
    assert resumed.before["pair"].loss == whole.before["pair"].loss


@pytest.mark.parametrize("name", ["own.p3pair", "one.p3pair"])
def test_trained_pair_can_be_trained_on(outcome, folder, tree, tmp_path, name):
    start = P3Embedder(folder / name, engine="torch", precision="fp32", device="cpu")
    still = train(start, [tree], tmp_path / "again.p3pair", plan=Plan(learning_rate=1e-9))
    assert not still.better
    again = P3Embedder.from_settings(still.settings)
    np.testing.assert_allclose(again.embed_queries(VERBS), start.embed_queries(VERBS), atol=2e-3)


def test_activations_that_are_not_kept_give_the_same_gradients(untrained, monkeypatch):
    def gradients():
        member = learner.Learner(untrained.settings.members[0], Plan(), "cpu", torch.float32)
        member(TEXTS, "document")[:, 0].sum().backward()
        return torch.cat([p.grad.flatten() for p in member.parameters() if p.requires_grad])

    kept = gradients()
    monkeypatch.setattr(learner, "_KEPT_BYTES", 0)
    assert kept.any()
    torch.testing.assert_close(gradients(), kept)


def test_command_reports_before_and_after(tree, tiny_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ["train", str(tree), *model_flags(tiny_models), "--precision", "bf16"]
    figures = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    printed = subprocess.run(command(*arguments), capture_output=True, text=True, check=True)
    text = printed.stdout
    assert all(line.startswith(("Training on", "Step ")) for line in printed.stderr.splitlines())
    before, after = (figures[moment]["pair"]["loss"] for moment in ("before", "after"))
    assert f"{before:.3f} -> {after:.3f}" in text
    assert ("ingest --pair trained.p3pair" in text) == figures["better"]
    assert [each.name for each in tmp_path.iterdir()] == ["trained.p3pair"]


def test_too_little_data_is_refused_and_leaves_nothing(untrained, tmp_path):
    tree = write(tmp_path / "tree", {"parse.py": DOCUMENTED["parse.py"]})
    with pytest.raises(P3Error, match=r"at least 200 .* gave 20\."):
        train(untrained, [tree], tmp_path / "own.p3pair")
    assert list(tmp_path.iterdir()) == [tree]


def test_mistakes_are_reported_before_any_work(untrained, tree, tmp_path):
    output = tmp_path / "own.p3pair"
    for cause, repositories, options in [
        ("is not a folder", [tmp_path / "missing"], {}),
        ("not one string", str(tree), {}),
        ("both trained on and validated on", [tree], {"validate_on": [tree]}),
        ("a folder that exists", [tree], {"alone": tmp_path / "missing" / "one.p3pair"}),
    ]:
        with pytest.raises(P3Error, match=cause):
            train(untrained, repositories, output, **options)


def test_damaged_pair_file_is_refused_by_its_cause(file, tmp_path):
    cut = write(tmp_path, {"cut.p3pair": file.read_bytes()[:5000]}) / "cut.p3pair"
    changed = tmp_path / "changed.p3pair"
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name) + b" ")
    for path, cause in [
        (cut, "is damaged or is not a pair file"),
        (changed, "does not match its hash"),
        (str(tmp_path / "missing.p3pair"), "No such file"),
    ]:
        with pytest.raises(P3Error, match=cause):
            P3Embedder(path)


def test_pair_file_holds_no_pickle(file):
    for member in read_pair(file).members:
        loaded = np.load(artifacts.cached_path(member.adapter), allow_pickle=False)
        assert {loaded[name].dtype for name in loaded} == {np.dtype("float16")}


def test_commits_are_mined_with_their_chunk_and_no_secret(tmp_path):
    token = "ghp_" + "".join(random.Random(0).choices("abcdefghijklmnopqrstuvwxyzABCD0123", k=36))
    source = "def charge(card):\n    total = {}\n    return card.pay(total)\n"
    commit(tmp_path, "Start", {"shop.py": source.format(0)})
    commit(tmp_path, f"Pay with the key {token} from now", {"shop.py": source.format(repr(token))})
    [example] = mine_examples(tmp_path, 10)
    assert example.query == "Pay with the key [REDACTED] from now"
    assert example.code == "charge\n" + source.format("'[REDACTED]'").strip()
    assert holders(tmp_path, token)


def test_trained_pair_is_evaluated_only_on_commits_that_it_never_saw(tmp_path):
    subjects = (f"Teach the shop its lesson number {n}" for n in range(1000))
    chosen = {True: [], False: []}
    for subject in subjects:
        chosen[is_reserved(subject)].append(subject)
    for n, subject in enumerate([*chosen[True][:20], *chosen[False][:2]]):
        commit(tmp_path, subject, {f"m{n}.py": "a = 1\n"})
    files = Files([f"m{n}.py" for n in range(22)], lambda _: [])
    asked = commit_questions(tmp_path, files, reserved_only=True)
    assert {each.text for each in asked} == set(chosen[True][:20])
    assert len(commit_questions(tmp_path, files)) == 22


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xyz")), min_size=1), st.data())
def test_batches_hold_each_example_once_in_each_pass(places, data):
    examples = [Example("comments", *place, str(n), "") for n, place in enumerate(places)]
    plan = Plan(passes=data.draw(st.integers(1, 3)), batch=data.draw(st.integers(2, 9)))
    cut = batches(examples, plan)
    assert Counter(each for batch in cut for each in batch) == dict.fromkeys(examples, plan.passes)
    assert max(map(len, cut)) <= min(plan.batch, min(map(len, cut)) + 1)


@given(arrays(np.float64, (2, 5), elements=st.floats(-2, 2)))
def test_smooth_consensus_is_the_consensus_with_finite_slopes(values):
    members = torch.tensor(values, requires_grad=True)
    fused = smooth_consensus(*members)
    fused.sum().backward()
    np.testing.assert_allclose(fused.detach(), consensus(*values), atol=0.006)
    assert members.grad.isfinite().all()


@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 99))
def test_stacked_adapters_add_up(rank, later_rank, seed):
    normal = np.random.default_rng(seed).normal
    parts = [(normal(size=(3, r)), normal(size=(r, 5))) for r in (rank, later_rank)]
    first, later = (Adapter({"layer.0": factors}) for factors in parts)
    up, down = Adapter.from_bytes(first.then(later).to_bytes()).factors["layer.0"]
    np.testing.assert_allclose(up @ down, sum(a @ b for a, b in parts), atol=0.02)
