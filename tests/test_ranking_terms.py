"""Keyword terms, and what a path or a query says about the kind of file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from p3fusion.ranking import Question, paths
from p3fusion.ranking.paths import Paths
from p3fusion.ranking.roles import (
    ASKED_FOR,
    MENTIONED,
    NEUTRAL,
    SOURCE,
    TEST,
    UNWANTED,
    preferences,
    role_of,
)
from p3fusion.ranking.terms import MAX_WORD_LENGTH, parts, terms

plain_words = st.lists(st.from_regex(r"[a-z]{3,8}", fullmatch=True), min_size=1, max_size=4)


@pytest.mark.parametrize(
    ("identifier", "expected"),
    [
        ("HTTPServerError", "http server error"),
        ("getURLs", "get urls"),
        ("__init__", "init"),
        ("utf8_decode", "utf 8 decode"),
        ("ЗагрузитьФайл", "загрузить файл"),
        ("caféNoir", "cafe noir"),
        ("नमस्ते", "नमस्ते"),
        ("get名前", "get 名 前 名前"),
    ],
)
def test_identifiers_are_split_into_their_words(identifier, expected):
    assert parts(identifier) == expected.split()


@given(plain_words)
def test_every_spelling_style_gives_the_same_terms(words):
    snake = "_".join(words)
    pascal = "".join(word.title() for word in words)
    assert terms(snake) == terms(pascal) == terms(snake.upper())


@given(plain_words)
def test_an_identifier_holds_the_terms_of_its_words_apart_and_run_together(words):
    assert {*terms(" ".join(words)), *terms("".join(words))} == set(terms("_".join(words)))


def test_word_forms_share_a_term():
    assert len(set(terms("connect connects connected connecting connection"))) == 1


def test_composed_and_decomposed_letters_give_the_same_terms():
    assert terms("r\u00e9sum\u00e9 \u304c") == terms("re\u0301sume\u0301 \u304b\u3099")


def test_encoded_data_gives_no_terms():
    assert terms("key " + "aB3" * MAX_WORD_LENGTH) == ["key"]


@pytest.mark.parametrize(
    "path",
    [
        "tests/cart.py",
        "web/__tests__/cart.js",
        "shop/test_cart.py",
        "cart_test.go",
        "cart.spec.ts",
        "CartTest.java",
        "Shop.Tests/Cart.cs",
        "src/test/java/com/example/Cart.java",
    ],
)
def test_tests_are_known_by_their_path(path):
    assert role_of(path) == TEST


@pytest.mark.parametrize(
    "path",
    ["contest.py", "latest/cart.py", "testing.py", "src/main/java/com/example/demo/Cart.java"],
)
def test_source_is_not_mistaken_for_something_else(path):
    assert role_of(path) == SOURCE


@pytest.mark.parametrize(
    ("query", "preference"),
    [
        ("tests for the cart", ASKED_FOR),
        ("cart tests", ASKED_FOR),
        ("Where is the cart tested?", ASKED_FOR),
        ("unit test that empties the cart", ASKED_FOR),
        ("test client", MENTIONED),
        ("how the runner skips tests", MENTIONED),
        ("the latest cart", UNWANTED),
    ],
)
def test_a_query_asks_for_tests_or_allows_them_or_does_not_want_them(query, preference):
    assert preferences(Question.read(query))[TEST] == preference
    assert preferences(Question.read(query))[SOURCE] == NEUTRAL


@given(st.text("abszABSZ019_ -", max_size=30))
def test_plain_ascii_gives_the_terms_that_it_has_beside_other_letters(text):
    accented = text.replace("a", "á").replace("A", "Á")
    assert terms(f"{accented} é") == [*terms(text), "e"]


def test_paths_match_alike_whichever_were_read_before():
    def matches(files):
        found = Paths(files)
        names = found.name_matches(["router", "config"], [])
        return [*found.holding("config"), *names], found.ending_in("web/router.py")

    earlier = [f"pkg{n}/configuration{n}.py" for n in range(40)] + ["old/router.py"]
    now = ["app/config/mod.rs", *earlier[1:-1], "web/router.py"]
    paths._latest.clear()
    afresh = matches(now)
    paths._latest.clear()
    matches(earlier)
    assert matches(now) == afresh
    assert (len(paths._latest), afresh[1]) == (1, ([40], 2))
