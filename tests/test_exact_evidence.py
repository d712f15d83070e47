"""What people paste: names with slips, paths, messages, traces and whole reports."""

from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_ranking import function, write

from p3fusion.ranking import Question, Request
from p3fusion.ranking.memory import MemoryLibrary
from p3fusion.ranking.search import search
from p3fusion.source import parse_source
from p3fusion_chroma import open_index

PRINTING = """def check_prefix(label):
    if not label.prefix:
        raise ValueError("label prefix must not be blank")


def prepare(text, kind):
    if not text:
        raise ValueError("label must not be blank")
    raise KeyError(f"printer {kind!r} has no tray for {text} sheets")


def spool(job):
    log.error("could not reach %s within %d seconds", job.host, job.limit)
    raise OSError("the spool folder " + job.folder + " is full. "
                  "Empty it and print again")
    raise ValueError(f"unknown {job.kind} format")
"""
FILES = {
    "shop/printing.py": PRINTING,
    "shop/errors.py": "class OutOfStock(Exception):\n    pass\n",
    "shop/native.py": "import errors\n\n\ndef to_py(errors):\n    return errors.py_object\n",
    "shop/labels.py": function("label_blank", "A label must have a text, and not be blank."),
    "shop/pool.py": function("reserveConnection", "Take one. Never hold two at once"),
    "shop/twice.py": function("hold_once", "Hold two? Never. Once, at most once, two never."),
    "old/shop/errors.py": "errors = 'shop errors py'\n",
    "tests/test_printing.py": "def test_tray():\n"
    "    assert fails(\"printer 'laser' has no tray for A3 sheets\")\n",
    "web/cart.js": "function total(cart) {\n  return cart.sum\n}\n\nfunction pay(cart) {\n"
    "  throw new Error(`card ${cart.card} was declined by the bank`)\n}\n",
    "bank/ledger.go": "package bank\n\nfunc Open() int {\n\treturn 1\n}\n\nfunc Post() error {\n"
    '\treturn fmt.Errorf("cannot post entry %d: %w", n, err)\n}\n',
    "src/main.rs": "fn main() {\n    run();\n}\n\nfn run() {\n    None.unwrap();\n}\n",
    "src/main/java/org/shop/Till.java": "class Till {\n  void open() {\n    count();\n  }\n\n"
    "  void count() {\n    fail();\n  }\n}\n",
    "lib/shelf.rb": "class Shelf\n  def fill\n    tip\n  end\n\n  def tip\n    fall\n  end\nend\n",
    "Stock.cs": "class Stock {\n  void Take() {\n    Drop();\n  }\n\n"
    "  void Drop() {\n    X();\n  }\n}\n",
    "www/Page.php": "<?php\nfunction show() {\n  draw();\n}\n\nfunction draw() {\n  x();\n}\n",
    "config.yml": "server:\n  name: shop\n  pool:\n    max-size: 4\n",
    "app.properties": "shop.pool.timeout=3\n",
    "web/till.js": "function ring(sale) {\n  return post(sale, { cartTotal: 1, E1101: 2 })\n}\n",
    "web/cart_total.js": "function totalOfCart(cart) {\n  return cart.total + e(1101)\n}\n",
    "build.py": 'PAGES = ["docs/My Notes.md"]\n',
    "Makefile": "all:\n\ttrue\n",
    "docs/My Notes.md": "# Plans\n\nSee errors.py and the Makefile.\n",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory, tiny_models):
    root = tmp_path_factory.mktemp("shop")
    write(root, FILES)
    with open_index(root, models=tiny_models) as index:
        index.ingest()
        yield index


@cache
def parsed_file(path):
    return parse_source(path, FILES[path])


def places(index, text, limit=1, mode="hybrid"):
    return [f"{hit.path}:{hit.line}" for hit in index.search(text, limit, mode=mode)]


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("shop/errors.py", "shop/errors.py:1"),
        ("./old/shop/errors.py", "old/shop/errors.py:1"),
        ("C:\\work\\web\\cart.js", "web/cart.js:1"),
        ("Makefile", "Makefile:1"),
        ("docs/My Notes.md", "docs/My Notes.md:1"),
        ("printing.py:13", "shop/printing.py:13"),
        ("https://example.org/shop/blob/main/web/cart.js#L6", "web/cart.js:6"),
        ("label must not be blank", "shop/printing.py:8"),
        ("ValueError: label prefix must not be blank", "shop/printing.py:3"),
        ("KeyError: printer 'laser' has no tray for A3 sheets", "shop/printing.py:9"),
        ("could not reach 10.0.0.4 within 30 seconds", "shop/printing.py:13"),
        ("the spool folder /var/spool is full. Empty it and print again", "shop/printing.py:14"),
        ("unknown A3 format", "shop/printing.py:16"),
        ("Error: card 4242 was declined by the bank", "web/cart.js:6"),
        ("cannot post entry 7: the disk is not there", "bank/ledger.go:8"),
        ('where is "never hold two at once"', "shop/pool.py:2"),
        ("server.pool.max-size", "config.yml:4"),
        ("pool.max-size", "config.yml:4"),
        ("shop.pool.timeout", "app.properties:1"),
        ("cartTotal", "web/till.js:2"),
        ("E1101", "web/till.js:2"),
    ],
)
def test_exact_evidence_comes_first_at_its_line(shop, query, place, mode):
    assert places(shop, query, mode=mode) == [place]


@pytest.mark.parametrize(
    ("trace", "frames"),
    [
        (
            # From an installed copy of another version, whose lines have moved.
            'Traceback (most recent call last):\n  File "/v/shop/printing.py", line 3,'
            ' in spool\n    go()\n  File "/v/site-packages/shop/printing.py", line 8, in prepare\n'
            '    go()\n  File "/usr/lib/json/errors.py", line 1, in load\n    go()\nKeyError: 1',
            ["shop/printing.py:8", "shop/printing.py:12"],
        ),
        (
            "TypeError: x\n    at total (/app/web/cart.js:2:9)\n    at async /app/web/cart.js:6:3",
            ["web/cart.js:2", "web/cart.js:6"],
        ),
        (
            "panic: x\n\ngoroutine 1 [running]:\nbank.Post()\n\t/app/bank/ledger.go:8 +0x1d\n"
            "bank.Open()\n\t/app/bank/ledger.go:4 +0x2",
            ["bank/ledger.go:8", "bank/ledger.go:4"],
        ),
        ("thread 'main' panicked at src/main.rs:6:10:\ncalled unwrap", ["src/main.rs:6"]),
        (
            "java.lang.Error: x\n\tat org.shop.Till.count(Till.java:7)\n"
            "\tat org.shop.Till.open(Till.java:3)",
            ["src/main/java/org/shop/Till.java:7", "src/main/java/org/shop/Till.java:3"],
        ),
        (
            "lib/shelf.rb:7:in 'Shelf#tip': x (RuntimeError)\n\tfrom lib/shelf.rb:3:in `fill'",
            ["lib/shelf.rb:7", "lib/shelf.rb:3"],
        ),
        (
            "System.Exception: x\n   at Shop.Stock.Drop() in C:\\My Shop\\Stock.cs:line 7\n"
            "   at Shop.Stock.Take() in C:\\My Shop\\Stock.cs:line 3",
            ["Stock.cs:7", "Stock.cs:3"],
        ),
        (
            "PHP Fatal error: x in /srv/www/Page.php:7\nStack trace:\n"
            "#0 /srv/www/Page.php(3): draw()",
            ["www/Page.php:7", "www/Page.php:3"],
        ),
    ],
)
def test_frames_of_a_trace_come_first_from_the_innermost(shop, trace, frames):
    assert places(shop, trace, len(frames)) == frames


@given(st.integers(0, 16), st.sampled_from(["drop", "swap", "replace", "add"]))
def test_name_with_one_typo_finds_its_definition(shop, at, slip):
    head, tail = "reserveConnection"[:at], "reserveConnection"[at:]
    typed = {
        "drop": tail[1:],
        "swap": tail[1:2] + tail[0] + tail[2:],
        "replace": "x" + tail[1:],
        "add": "q" + tail,
    }
    assert places(shop, head + typed[slip], mode="keyword") == ["shop/pool.py:1"]


def test_long_report_counts_whole(shop):
    preamble = "\n".join(f"Line {n} of a log: w{n}x v{n}y" for n in range(2000))
    report = f"It went wrong\n\n{preamble}\n\nIt may be that the spool folder has no host."
    assert len(report) > 50_000
    assert shop.search(report, 1, mode="keyword")[0].symbol == "spool"


def test_report_is_read_as_title_prose_and_code():
    question = Question.read(
        "Crash on refund\n<!-- Describe the bug -->\nThe till hangs.\n```\nTill.count(drawer)\n```"
    )
    assert (question.kind, question.title) == ("report", "Crash on refund")
    assert {"till", "hang"} <= question.fields["prose"].keys()
    assert "drawer" in question.fields["code"].keys() - question.fields["prose"].keys()
    assert not any("describ" in field for field in question.fields.values())
    assert question.qualified == [("Till", "count")]


@given(
    st.sampled_from(["label blank", "OutOfStock", "errors.py", "the card\nwas\ndeclined", "pool"]),
    st.permutations(sorted(FILES)),
)
def test_library_in_memory_ranks_as_the_catalogue_does(shop, text, order):
    library = MemoryLibrary()
    for path in [*order, order[0]]:
        parsed = parsed_file(path)
        library.put(path, path, parsed.chunks, parsed.definitions)
        assert len(library.corpus)
    hits = search(Question.read(text), library, None, Request(mode="keyword"))
    assert hits == shop.search(text, mode="keyword") != []
