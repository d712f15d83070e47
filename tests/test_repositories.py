import json
import shutil
from contextlib import ExitStack
from pathlib import PurePath

import pytest
from click.testing import CliRunner
from indexing import FILES, many, write
from llama_index.core import VectorStoreIndex
from llama_index.core.schema import QueryBundle, TextNode

from llama_index.embeddings.p3fusion import P3Embedding
from llama_index.retrievers.p3fusion import P3Retriever
from p3fusion import P3Error
from p3fusion.index import EmptyFilter, Repositories
from p3fusion.index.repositories import names_of
from p3fusion_chroma import open_index
from p3fusion_cli.main import main

TREES = {
    "api": FILES,
    "jobs": many(30) | {"src/retry.py": "def retry_job(job):\n    return job.run()\n"},
    "web": {"app.js": "function retryLater(item) {\n  return wait(item);\n}\n"},
}


@pytest.fixture(scope="module")
def opened(tmp_path_factory, tiny_models):
    """An index of each tree, and under "" one of a copy of their parent."""
    top = tmp_path_factory.mktemp("repositories")
    roots = {name: write(top / "apart" / name, files) for name, files in TREES.items()}
    roots[""] = shutil.copytree(top / "apart", top / "parent")
    with ExitStack() as stack:
        options = {"models": tiny_models, "calibration": "none"}
        found = {n: stack.enter_context(open_index(root, **options)) for n, root in roots.items()}
        for index in found.values():
            index.ingest()
        yield found


@pytest.fixture
def together(opened):
    return Repositories(opened[name] for name in TREES)


def places(hits):
    return [f"{hit.repository}/{hit.path}" for hit in hits]


@pytest.mark.parametrize("mode", ["hybrid", "dense", "keyword"])
@pytest.mark.parametrize("text", ["retry an item", "retry_job", "jobs/src/retry.py"])
def test_repositories_rank_as_one_index_of_their_parent(opened, together, mode, text):
    ours, whole = together.search(text, mode=mode), opened[""].search(text, mode=mode)
    assert ours
    assert [(at, hit.text, hit.score) for at, hit in zip(places(ours), ours, strict=True)] == [
        (hit.path, hit.text, pytest.approx(hit.score, abs=0.01)) for hit in whole
    ]


def test_a_filter_holds_in_each_repository_and_may_name_one(together):
    def found(**options):
        return set(places(together.search("retry", 50, **options)))

    assert found(path="src/retry.py") == {"api/src/retry.py", "jobs/src/retry.py"}
    assert found(path=["web", "jobs/src/retry.py"]) == {"web/app.js", "jobs/src/retry.py"}
    assert found(exclude=["api", "jobs/"]) == {"web/app.js"}
    with pytest.raises(EmptyFilter, match="api or jobs or web"):
        found(language="rust")


def test_hits_follow_edits_and_a_keyword_index_takes_part(opened, tmp_path, tiny_models):
    with open_index(write(tmp_path / "new", TREES["web"]), models=tiny_models) as new:
        new.ingest(keyword_only=True)
        write(tmp_path / "new", {"app.js": "\n\n" + TREES["web"]["app.js"]})
        hit = Repositories({"old": opened["api"], "ui": new}).search("retryLater")[0]
    assert (hit.repository, hit.path, hit.start_line) == ("ui", "app.js", 3)


def test_other_pairs_merge_only_by_keyword(opened, tmp_path, other_tiny_models):
    with open_index(write(tmp_path / "odd", TREES["web"]), models=other_tiny_models) as odd:
        odd.ingest()
        both = Repositories([opened["api"], odd])
        with pytest.raises(P3Error, match=r"api and odd cannot be merged: .* the pairs"):
            both.search("retry")
        assert places(both.search("retryLater", 1, mode="keyword")) == ["odd/app.js"]


def test_names_are_as_short_as_tells_folders_apart():
    assert names_of([PurePath("/x/a/src"), PurePath("/x/b/src")]) == ["a/src", "b/src"]
    with pytest.raises(P3Error, match="given twice"):
        names_of([PurePath("/x/a"), PurePath("/x/a")])


def test_retriever_mixes_our_indexes_with_a_store_of_the_same_embedding(opened):
    model = P3Embedding.from_settings(opened["api"].embedder.settings)
    theirs = VectorStoreIndex([TextNode(id_="x", text="def retry_x(): pass")], embed_model=model)
    retriever = P3Retriever([opened["jobs"].root, theirs, opened["web"]], similarity_top_k=3)
    assert retriever.words_from == ["index", "docstore", "index"]
    found = retriever.retrieve("retry")
    assert {each.repository for each in found} == {"jobs", "web", theirs.index_id}
    assert {each.metadata.get("repository") for each in found} == {"jobs", "web", None}
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)


@pytest.mark.parametrize("several", [False, True])
def test_retriever_embeds_embedding_strs_on_our_own_index(opened, several):
    retriever = P3Retriever([opened["api"]] if several else opened["api"], mode="dense")

    def scores(query):
        return [each.score for each in retriever.retrieve(query)]

    guessed = QueryBundle("zebra", custom_embedding_strs=["yak"])
    assert scores(guessed) == scores("yak") != scores("zebra")


def test_query_takes_several_roots_and_prints_paths_that_open(opened, monkeypatch):
    monkeypatch.chdir(opened["api"].root)
    command = ["query", "retry_job", "--root", ".", "--root", "../jobs", "-k", "1"]
    assert (
        CliRunner()
        .invoke(main, command)
        .stdout.startswith("../jobs/src/retry.py:1-2  [jobs] retry_job\n")
    )
    (hit,) = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)["results"]
    assert (hit["repository"], hit["path"]) == ("jobs", "src/retry.py")


def test_query_reads_a_pasted_report_from_stdin(opened):
    command = ["query", "-", "--root", str(opened["jobs"].root), "-k", "1", "--json"]
    pasted = "It fails in the café:\r\n\r\nretry_job returns nothing".encode("utf-16")
    (hit,) = json.loads(CliRunner().invoke(main, command, input=pasted).stdout)["results"]
    assert hit["symbol"] == "retry_job"
    assert "the query is empty" in CliRunner().invoke(main, command, input="").stderr
