import random
from concurrent.futures import ThreadPoolExecutor

import chromadb
import pytest
from own_stores import RECORDS, Hashing, add, filler, hashed, new_collection
from proxy import Hosted, proxy

from p3fusion import P3Error
from p3fusion.ranking.stores.fragments import definitions_in
from p3fusion_chroma import hybrid_search, mirror

QUIET = chromadb.Settings(anonymized_telemetry=False)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    return chromadb.PersistentClient(tmp_path_factory.mktemp("own"), QUIET.model_copy())


@pytest.fixture(params=["embedded", "server", "memory"])
def client(request):
    if request.param == "server":
        port = request.getfixturevalue("server").port
        return chromadb.HttpClient("127.0.0.1", port, settings=QUIET.model_copy())
    if request.param == "memory":
        return chromadb.EphemeralClient()
    return request.getfixturevalue("embedded")


def ids(collection, text, *arguments, **options):
    return hybrid_search(collection, text, *arguments, **options)["ids"][0]


def count_reads(collection):
    """The list gets the number of documents that each `get` returns."""
    reads, get = [], collection.get

    def counted(**options):
        got = get(**options)
        reads.append(len(got["documents"] or ()))
        return got

    collection.get = counted
    return reads


@pytest.mark.parametrize("space", ["l2", "cosine", "ip"])
def test_names_and_meaning_both_count_and_records_come_back_untouched(embedded, space):
    collection = new_collection(embedded, RECORDS | filler(150), space)
    found = hybrid_search(collection, "retry_request", 2)
    assert found["ids"] == [["retry", "caller"]]
    assert found["documents"][0][0] == RECORDS["retry"][1]
    assert found["metadatas"][0][0] == {"file_path": "src/net/retry.py", "top": "src"}
    assert found["scores"][0] == sorted(found["scores"][0], reverse=True)
    assert found.keys() - {"scores"} == collection.query(query_texts="x").keys() - {"distances"}
    assert ids(collection, "settings", 1) == ["config"]


def test_filter_applies_before_the_best_are_chosen(client):
    collection = new_collection(client, RECORDS | filler(350))
    assert ids(collection, "step item retry", 5, {"top": "tests"}) == ["test"]
    assert ids(collection, "step item", 5, {"top": "nowhere"}) == []
    collection.update("n7", metadatas={"top": "tests"})
    assert ids(collection, "step item", 5, {"top": "tests"}) == ["n7", "test"]
    collection.update("n7", metadatas={"top": "src"})
    assert ids(collection, "step item", 5, {"top": "tests"}) == ["test"]


@pytest.mark.parametrize("large", [0, mirror._LARGE])
def test_changes_are_followed_without_reading_everything(client, monkeypatch, large):
    monkeypatch.setattr(mirror, "_LARGE", large)
    monkeypatch.setattr(mirror, "_SWEEP_SECONDS", 1e9)
    collection = new_collection(client, RECORDS | filler(700))
    assert ids(collection, "retry_request", 1) == ["retry"]
    reads = count_reads(collection)
    add(collection, {"new": ("src/new.py", "def brand_new(): pass")})
    assert ids(collection, "brand_new", 1) == ["new"]
    # The count stays, and the new vector lies nowhere near the question.
    far = -hashed("rotate_keys")
    collection.update("n300", documents="def rotate_keys(): pass", embeddings=far)
    assert ids(collection, "rotate_keys", 1) == ["n300"]
    collection.update("retry", documents="def nothing(): pass", embeddings=-hashed("retry_request"))
    assert ids(collection, "retry_request", 1) == ["caller"]
    collection.delete("caller")
    add(collection, {"other": ("src/other.py", "def fetch_all(): pass")})
    assert "caller" not in ids(collection, "retry_request", 5)
    assert ids(collection, "fetch all", 1) == ["other"]
    assert sum(reads) < 100


def test_a_record_that_is_deleted_and_added_again_is_read_again(client, monkeypatch):
    monkeypatch.setattr(mirror, "_SWEEP_SECONDS", 1e9)
    collection = new_collection(client, filler(320))
    ids(collection, "item")
    collection.delete(["n3", "n4"])
    far = [-hashed("item")] * 2
    collection.add(["n3", "n4"], far, documents=["def item(): pass", "def other(): pass"])
    assert ids(collection, "item", 1) == ["n3"]


def test_an_edit_that_no_request_reveals_is_found_by_the_sweep(monkeypatch):
    monkeypatch.setattr(mirror, "_SWEEP_SECONDS", 0)
    collection = new_collection(chromadb.EphemeralClient(), filler(700))
    ids(collection, "item")
    collection.update("n650", documents="def item(): pass", embeddings=-hashed("item"))
    assert [ids(collection, "item", 1) for _ in range(3)][-1] == ["n650"]


def test_after_any_changes_results_equal_those_of_a_fresh_reading(embedded):
    collection, chance = new_collection(embedded, filler(30)), random.Random(0)
    for step in range(12):
        ids(collection, "step item")
        collection.delete([f"n{n}" for n in chance.sample(range(40), 3)])
        texts = {f"n{n}": f"def step_{n}(): item * {step}" for n in chance.sample(range(40), 4)}
        collection.upsert(list(texts), documents=list(texts.values()))
    followed = hybrid_search(collection, "step item", 40)
    mirror.mirror_of.cache_clear()
    assert followed == hybrid_search(collection, "step item", 40)
    assert sorted(followed["ids"][0]) == sorted(collection.get()["ids"])


def test_threads_search_while_records_are_added(embedded):
    collection = new_collection(embedded, RECORDS)

    def work(item):
        add(collection, dict([item]))
        return ids(collection, item[0].replace("n", "step_"), 1)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, filler(16).items())) == [[id_] for id_ in filler(16)]


def test_records_need_no_metadata_and_some_no_document(embedded):
    collection = new_collection(embedded, {})
    assert ids(collection, "anything") == []
    collection.add(list(RECORDS), documents=[text for _, text in RECORDS.values()])
    collection.add("picture", hashed("sunset"))
    assert ids(collection, "parseConfig", 1) == ["config"]

    def picture(text):
        found = hybrid_search(collection, text)
        at = found["ids"][0].index("picture")
        return [found[column][0][at] for column in ("scores", "documents", "metadatas")]

    assert picture("sunset")[1:] == [None, None]
    assert picture("sunset")[0] > picture("settings")[0]


def test_a_records_symbol_names_the_class_that_was_cut_off(embedded):
    collection, texts = new_collection(embedded, {}), ["def get(self): pass"] * 2
    symbols = [{"symbol": "Pool.get"}, {"symbol": "Cache.get"}]
    collection.add(["pool", "cache"], documents=texts, metadatas=symbols)
    assert ids(collection, "Pool.get", 1) + ids(collection, "Cache.get", 1) == ["pool", "cache"]


def test_changing_a_result_changes_no_later_one(embedded):
    collection = new_collection(embedded, RECORDS)
    hybrid_search(collection, "parseConfig")["metadatas"][0][0].clear()
    assert hybrid_search(collection, "parseConfig")["metadatas"][0][0]["top"] == "src"


def test_the_folder_that_holds_a_tree_does_not_make_it_tests(embedded):
    moved = {id_: (f"/home/tests/app/{path}", text) for id_, (path, text) in RECORDS.items()}
    here, there = (new_collection(embedded, each) for each in (RECORDS, moved))
    scores = [hybrid_search(each, "retry a request")["scores"] for each in (here, there)]
    assert scores[0] == scores[1]


def test_requests_fit_hosted_quotas_and_outlast_refusals(server):
    direct = chromadb.HttpClient("127.0.0.1", server.port, settings=QUIET.model_copy())
    name, hosted = new_collection(direct, RECORDS | filler(700)).name, Hosted()
    with proxy(server.port, hosted) as url:
        through = chromadb.HttpClient(url, int(url.rpartition(":")[2]), settings=QUIET.model_copy())
        collection = through.get_collection(name, Hashing())
        assert len(ids(collection, "step item", 400, {"top": "src"})) == 400
        direct.get_collection(name, Hashing()).delete("retry")
        assert ids(collection, "retry_request", 1) == ["caller"]
        assert len(hosted.requests) > 20
        assert not hosted.exceeded
        assert {path.rpartition("/")[2] for how, path in hosted.requests if how != "GET"} == {
            "get",
            "query",
        }
        hosted.fault = lambda *_: (403, "no")
        with pytest.raises(P3Error, match="HTTP 403"):
            ids(collection, "step")


def test_bad_input_is_refused_with_its_cause(embedded):
    collection, bare = new_collection(embedded, RECORDS), new_collection(embedded, {})
    bare.add("a", hashed("a"))
    for arguments, cause in [
        ((embedded, "x"), "Client is not a Chroma collection"),
        ((bare, "x"), "holds no documents"),
        ((collection, ["x"]), "one text, not a list"),
        ((collection, " "), "empty"),
        ((collection, "x", 0), "ask for 1 to"),
        ((collection, "x", 1, {"a": 1, "b": 2}), "exactly one operator"),
    ]:
        with pytest.raises(P3Error, match=cause):
            hybrid_search(*arguments)
    with pytest.raises(P3Error, match="dimension of 64, got 8"):
        hybrid_search(collection, "x", embedding_function=Hashing(8))


@pytest.mark.parametrize(
    ("text", "defined"),
    [
        (
            "    x)\n\n    @cached\n    async def load(\n        a,\n    ):\n        b\nc",
            "load 3-7",
        ),
        ("class Pool:\n    def get(self):\n        pass", "Pool 1-3, Pool.get 2-3"),
        ("// Runs.\nfunc (s *Server) Run() error {\n\treturn nil\n}", "Server.Run 1-4"),
        ("impl<T> Drop for Lock<T> {\n    pub fn drop() {}\n}", "Lock 1-3, Lock.drop 2-2"),
        ("app.use = function use(fn) {\n  if (fn) {\n  }\n};", "app.use 1-4"),
        ("export const add = async (a, b) => a + b;", "add 1-1"),
        ("  public static List<T> copyOf(T a) throws E {\n    run(a);\n  }", "copyOf 1-3"),
        ("public function handle(array $r): bool\n{\n    return true;\n}", "handle 1-4"),
        ("static int uv__poll(uv_loop_t* loop)\n{\n  return 0;\n}", "uv__poll 1-4"),
        ("def valid?\n  true\nend", "valid 1-3"),
        ("The function returns a list.\nclass names matter\n} else if (a) {\nit('x', f) {", ""),
    ],
)
def test_names_are_read_from_a_fragment_in_any_language(text, defined):
    found = definitions_in(text)
    assert ", ".join(f"{it.symbol} {it.start_line}-{it.end_line}" for it in found) == defined
