"""The order of results, through a real index."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_source_languages import SAMPLES

from p3fusion_chroma import open_index


def function(name, words, lines=12):
    """Long enough to be a chunk of its own."""
    body = "".join(f"    step_{n} = prepare(argument, {n})\n" for n in range(lines))
    return f'def {name}(argument):\n    """{words}"""\n{body}\n\n'


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8")


def paths(hits):
    return [hit.path for hit in hits]


SHOP = {
    "shop/basket.py": function("add_discount", "Lower the price by a coupon.")
    + function("empty", "Forget every item."),
    "shop/net.py": function("fetchWithBackoff", "Try the connection again, waiting longer."),
    "shop/threadpool.py": function("submit", "Queue a job."),
    "shop/config.py": function("read", "Parse the file."),
    "shop/intl.py": function("a", "打开数据库连接")
    + function("b", "Загрузить настройки")
    + function("c", "เชื่อมต่อฐานข้อมูล")
    + function("d", "데이터베이스에 연결"),
    "tests/test_basket.py": function("test_discount", "A coupon discount lowers the price."),
    "examples/basket.py": function("show_discount", "A coupon discount lowers the price."),
    "docs/basket.md": "# Discount\n\nA coupon discount lowers the price.\n",
    "web/basket.js": "function showCoupon() { return coupon.price; }\n",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory, tiny_models):
    root = tmp_path_factory.mktemp("shop")
    write(root, SHOP)
    with open_index(root, models=tiny_models) as index:
        index.ingest()
        yield index


@pytest.fixture
def indexed(tmp_path, tiny_models):
    with open_index(tmp_path, models=tiny_models) as index:

        def ingest(files, *, keyword_only=True):
            write(tmp_path, files)
            index.ingest(keyword_only=keyword_only)
            return index

        yield ingest


@pytest.mark.parametrize(
    ("query", "symbol"),
    [
        ("fetch with backoff", "fetchWithBackoff"),
        ("FETCH_WITH_BACKOFF", "fetchWithBackoff"),
        ("forgetting items", "empty"),
        ("数据库", "a"),
        ("загрузить", "b"),
        ("ฐานข้อมูล", "c"),
        ("데이터베이스", "d"),
        ("thread pool", "submit"),
        ("configuration", "read"),
    ],
)
def test_keywords_match_across_styles_forms_scripts_and_file_names(shop, query, symbol):
    assert shop.search(query, mode="keyword")[0].symbol == symbol


def test_keyword_mode_returns_nothing_for_words_that_occur_nowhere(shop):
    assert shop.search("zebra", mode="keyword") == []


@pytest.mark.parametrize("query", ['"coupon', "coupon NOT price", "coupon* (", "tokens:coupon'"])
def test_query_syntax_is_just_text(shop, query):
    assert "shop/basket.py" in paths(shop.search(query, mode="keyword"))


@given(st.text(min_size=1).filter(str.strip), st.integers(1, 12))
def test_any_query_gives_distinct_hits_in_falling_order(shop, text, limit):
    hits = shop.search(f"{text} prepare", limit, mode="keyword")
    scores = [round(hit.score, 9) for hit in hits]
    assert 0 < len({(hit.path, hit.start_line) for hit in hits}) == len(hits) <= limit
    assert scores == sorted(scores, reverse=True)


@given(st.integers(1, 12), st.sampled_from(["hybrid", "keyword"]))
def test_a_smaller_limit_gives_the_start_of_the_same_list(shop, limit, mode):
    assert (
        shop.search("prepare a", limit, mode=mode)
        == shop.search("prepare a", 50, mode=mode)[:limit]
    )


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("coupon discount lowers the price", "shop/basket.py"),
        ("tests for the coupon discount", "tests/test_basket.py"),
        ("example of a coupon discount", "examples/basket.py"),
        ("docs about the coupon discount", "docs/basket.md"),
    ],
)
def test_source_comes_first_unless_the_query_asks_for_another_kind(shop, query, path):
    assert shop.search(query, mode="keyword")[0].path == path


def test_document_comes_first_where_the_source_holds_little_of_a_description(indexed):
    guide = "# Going live\n\nDeploy it with gunicorn behind nginx.\n"
    index = indexed({"app.py": function("debug", "Do not deploy this."), "docs/live.md": guide})
    assert paths(index.search("deploy with gunicorn behind nginx")) == ["docs/live.md", "app.py"]
    assert paths(index.search("deploy it")) == ["app.py", "docs/live.md"]


def test_tests_inside_a_rust_file_count_as_tests(indexed):
    steps = "    let _ = prepare(argument, another_argument);\n" * 12
    index = indexed(
        {
            "cart.rs": f"fn lower() {{\n    // coupon\n{steps}}}\n\n#[cfg(test)]\nmod tests {{\n"
            f"fn coupon() {{\n    // coupon price\n{steps}}}\n}}\n"
        }
    )
    assert index.search("coupon price")[0].symbol == "lower"
    assert index.search("tests for the coupon")[0].symbol.startswith("tests")


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_a_symbol_query_gives_the_definition_first_in_every_language(indexed, mode):
    files = {}
    for language, sample in SAMPLES.items():
        suffix = sample.path.rpartition(".")[2]
        files[f"{language}/deep/er/{sample.path}"] = sample.with_statements(3)
        files[f"{language}/total.{suffix}"] = "total(total(1));\n" * 20
    index = indexed(files, keyword_only=mode == "keyword")
    for language, sample in SAMPLES.items():
        first, *others = index.search("total", mode=mode, path=language)
        assert first.path == f"{language}/deep/er/{sample.path}"
        assert "total" in first.text
        assert any("/total." in path for path in paths(others))


@pytest.mark.parametrize(
    ("query", "path"),
    [("Disk.save", "a.py"), ("Cloud::save()", "b.py"), ("backup.save", "backup.py")],
)
def test_a_qualified_symbol_gives_the_definition_in_that_class_or_module(indexed, query, path):
    method = "class {}:\n    def save(self):\n        return {}\n"
    index = indexed(
        {
            "a.py": method.format("Disk", 1),
            "b.py": method.format("Cloud", 2),
            "backup.py": "def save():\n    return 3\n",
            "save.py": "Disk.save(Cloud.save(backup.save()))\n" * 9,
        }
    )
    assert index.search(query)[0].path == path


def test_words_in_the_order_of_the_query_beat_the_same_words_scattered(indexed):
    index = indexed(
        {
            "a.py": "fail('closed x y z is x y z the x y z socket')\n",
            "b.py": "fail('x y z x y z x y z the socket is closed')\n",
        }
    )
    assert paths(index.search("the socket is closed")) == ["b.py", "a.py"]


def test_best_hits_come_first_from_one_file_unless_each_file_is_asked_for(indexed):
    many = "".join(function(f"step{n}", "Refund the payment.") for n in range(12))
    index = indexed({"a.py": many, "b.py": function("other", "Refund it, some day.")})
    hits = index.search("refund payment", 20)
    assert paths(hits) == ["a.py"] * 12 + ["b.py"]
    each_file = index.search("refund payment", per_file=True)
    assert [hit.text for hit in each_file] == [hits[0].text, hits[12].text]


@pytest.mark.parametrize("mode", ["hybrid", "keyword", "dense"])
@pytest.mark.parametrize("scope", [{"path": "web"}, {"language": "javascript"}])
def test_filters_apply_before_the_limit(indexed, mode, scope):
    files = {f"api/refund{n}.py": f"def refund{n}(): return 'refund payment'\n" for n in range(120)}
    index = indexed(files | {"web/page.js": "// no payment here\n"}, keyword_only=False)
    assert "web/page.js" not in paths(index.search("refund payment", 1, mode="keyword"))
    assert paths(index.search("refund payment", 1, mode=mode, **scope)) == ["web/page.js"]


def test_edits_and_deletions_leave_the_ranking_of_a_fresh_index(
    indexed, tmp_path, tmp_path_factory
):
    index = indexed(SHOP)
    index.search("coupon price")
    (tmp_path / "web/basket.js").unlink()
    edited = {"shop/basket.py": function("empty", "Forget every item.") + "coupon = 1\n"}
    indexed(edited)

    other = tmp_path_factory.mktemp("fresh")
    write(other, {path: text for path, text in (SHOP | edited).items() if "web" not in path})
    with open_index(other) as fresh:
        fresh.ingest(keyword_only=True)
        assert index.search("coupon price") == fresh.search("coupon price") != []


def test_embedded_files_gain_no_lead_over_those_still_waiting(indexed):
    def files(numbers):
        return {f"m{n:02}.py": function("run", "refund " * n + "x " * (20 - n)) for n in numbers}

    indexed(files(range(1, 20, 2)), keyword_only=False)
    index = indexed(files(range(2, 21, 2)))

    def places_of_waiting(mode):
        ranked = paths(index.search("refund it", 20, mode=mode))
        return {path: ranked.index(path) for path in files(range(2, 21, 2))}

    assert places_of_waiting("hybrid") == places_of_waiting("keyword")
    assert index.search("refund it", 20) != index.search("refund it", 20, mode="keyword")


def test_an_explanation_adds_up_and_gives_each_model_its_own_similarity(shop):
    hit = shop.search("add_discount", explain=True)[0]
    assert hit.score == pytest.approx(sum(hit.explanation.signals.values()))
    assert max(hit.explanation.signals, key=hit.explanation.signals.get) == "definition"

    embedder, text = shop.embedder, [f"{hit.symbol}\n{hit.text}"]
    queries = (
        embedder.embed_queries(["add_discount"]),
        *embedder.embed_members(["add_discount"], "query"),
    )
    documents = embedder.embed_documents(text), *embedder.embed_members(text)
    cosines = [
        np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)
        for a, b in zip(queries, documents, strict=True)
    ]
    expected = dict(zip(["consensus", *embedder.settings.names], cosines, strict=True))
    assert hit.explanation.similarities == pytest.approx(expected, abs=1e-4)


def test_keyword_search_loads_no_model_and_no_chroma(shop):
    script = (
        "import sys; from p3fusion_chroma import open_index;"
        "assert open_index(sys.argv[1]).search('coupon', mode='keyword');"
        "assert not {'chromadb', 'onnxruntime', 'tokenizers', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, shop.root], check=True)


def test_meaning_finds_code_that_shares_no_word_with_the_query(tmp_path, small_embedder):
    write(
        tmp_path,
        {
            "a.py": "def mean(values):\n    return sum(values) / len(values)\n",
            "b.py": "def send(mail):\n    smtplib.SMTP(HOST).send_message(mail)\n",
            "c.py": "def wipe(folder):\n    shutil.rmtree(folder)\n",
        },
    )
    with open_index(tmp_path, settings=small_embedder.settings) as index:
        index.ingest()
        assert index.search("delete directory", mode="keyword") == []
        assert index.search("delete directory")[0].path == "c.py"
