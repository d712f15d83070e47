"""How text is cut, whatever its language."""

import json
import subprocess
import sys
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from p3fusion.source import MAX_CHUNK_SIZE, chunk_source
from p3fusion.training.doc_pairs import mine_pairs

SUFFIXES = ["c", "cpp", "cs", "ex", "go", "hs", "java", "js", "kt", "lua", "php", "py", "rb", "rs"]
SUFFIXES += ["scala", "sh", "swift", "ts", "tsx", "zig", "md", "txt", "ipynb"]
SUFFIXES += ["astro", "dart", "json", "mm", "proto", "r", "sql", "tf", "toml", "vue", "yml"]


def function(name, statements=20):
    body = "".join(f"    order.{name}_step({number})\n" for number in range(statements))
    return f"def {name}(order):\n{body}"


def assert_covers(path, text):
    """Each non-blank line is in one chunk, or in the pieces of one line, under its own number."""
    lines = text.split("\n")
    chunks = chunk_source(path, text)
    covered = []
    for (start, end), group in groupby(chunks, lambda chunk: (chunk.start_line, chunk.end_line)):
        own, pieces = "\n".join(lines[start - 1 : end]), [chunk.text for chunk in group]
        assert all(piece.strip() and len(piece) <= MAX_CHUNK_SIZE for piece in pieces)
        if len(own) <= MAX_CHUNK_SIZE:
            assert pieces == [own]
        else:
            assert start == end
            assert "".join("".join(pieces).split()) == "".join(own.split())
        covered += [number for number in range(start, end + 1) if lines[number - 1].strip()]
    assert covered == [number for number, line in enumerate(lines, 1) if line.strip()]
    return chunks


FRAGMENTS = st.sampled_from(
    [
        *("\n", "\n\n", "    ", "\t", "\f", "\v", "\x1c", "\x85", "\u2028", "\0", "😀", "é"),
        *("{\n", "}\n", "(", ")", '"', '"""', "/**", "*/\n", "// c\n", "# h\n", "```\n", "===\n"),
        *("def f(a):\n", "class A", "function g() ", "fn h() ", "int i() ", " do\n", "end\n"),
        *("<script>", "</script>", "---\n", " as $$", "a: ", "message A {", "it('a', () => "),
        *("<?php ", "@doc ", "x = call(argument, other);\n" * 30, "word " * 200, " " * 1600),
    ]
)
CHARACTERS = st.characters(codec="utf-8", exclude_characters="\r\ufeff")
TEXTS = st.lists(FRAGMENTS | st.text(CHARACTERS, max_size=5), min_size=8, max_size=60).map("".join)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(text=TEXTS)
def test_chunks_cover_any_text_exactly_on_the_right_lines(suffix, text):
    for chunk in assert_covers(f"a.{suffix}", text):
        assert all(pair.query and pair.code for pair in mine_pairs(chunk.language, chunk.text))


def test_definition_is_whole_with_its_comment_and_decorator():
    charge = "# Takes the money.\n@retry\n" + function("charge")
    chunks = chunk_source("a.py", f"{function('quote')}\n\n{charge}\n\n{function('refund')}")
    assert [chunk.symbol for chunk in chunks] == ["quote", "charge", "refund"]
    assert chunks[1].embedded_text == "charge\n" + charge.rstrip()


def test_doc_block_parted_by_a_blank_line_stays_with_its_function():
    body = "  step();\n" * 60
    text = f"function a() {{\n{body}}}\n\n/**\n * About b.\n */\n\nfunction b() {{\n{body}}}\n"
    assert chunk_source("a.js", text)[1].text.startswith("/**\n * About b.")


def test_small_neighbours_share_a_chunk():
    (chunk,) = chunk_source("a.py", "\n".join(function(name, 2) for name in "abc"))
    assert chunk.defines == ("a", "b", "c")


@given(edited=st.integers(0, 199), added=st.integers(1, 80))
def test_edit_changes_only_the_chunks_near_it(edited, added):
    sizes = [1 + number % 3 for number in range(200)]

    def texts():
        source = "\n".join(function(f"f{n}", size) for n, size in enumerate(sizes))
        return {chunk.text for chunk in chunk_source("a.py", source)}

    before = texts()
    sizes[edited] += added
    assert len(before) > 30
    assert len(before - texts()) <= 4


def test_emoji_and_form_feeds_above_do_not_shift_lines():
    text = f"# {'😀' * 10}\n\f\n# a\u2028b\x85c\n\n{function('größe')}\n{function('合計')}"
    *_, last = assert_covers("a.py", text)
    assert (last.symbol, last.start_line, last.end_line) == ("合計", 27, 47)


def test_syntax_error_leaves_the_other_definitions_found():
    chunks = assert_covers("a.py", f"{function('before')}\ndef broken(:\n\n{function('after')}")
    assert {"before", "after"} <= {name for chunk in chunks for name in chunk.defines}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_expression_nested_2000_deep_is_covered(suffix):
    assert_covers(f"a.{suffix}", "x = " + "(\n" * 2000 + "1" + ")" * 2000 + ";\n")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.sh", "echo {1..\U0010ffff} {\U00031860\n"),
        ("a.py", "".join(" " * depth + "if a:\n" for depth in range(520)) + " " * 520 + '"a"'),
        ("a.py", "".join("\t" * depth + "if a:\n" for depth in range(520)) + "\t" * 520 + '"a"'),
        ("a.rb", f"x = <<{'A' * 1019}\na\n{'A' * 1019}\n"),
        ("a.yml", "".join(" " * depth + "a:\n" for depth in range(500))),
    ],
    ids=["large code point", "deep spaces", "deep tabs", "long heredoc tag", "deep YAML"],
)
def test_text_that_would_crash_its_grammar_is_covered(path, text):
    assert_covers(path, text)


def test_500_kb_line_is_cut_into_pieces_and_its_neighbour_is_kept():
    chunks = assert_covers("a.py", f"DATA = [{'12345, ' * 72_000}]\n\n{function('load')}")
    assert [chunk.defines for chunk in chunks if chunk.defines] == [("DATA",), ("load",)]


def test_text_too_costly_to_parse_is_cut_by_lines():
    chunks = assert_covers("a.py", function("first") + f"x = [{'1,' * 300}]\n" * 1000)
    assert not any(chunk.defines for chunk in chunks)


def test_markdown_is_cut_at_headings_but_not_in_code_or_front_matter():
    text = (
        "---\ntitle: x\n---\n# Guide\n\n## Install ##\n\n```sh\n# not a heading\n```\n\n"
        "Usage in C#\n-----\nRun it.\n\n# Licence\nMIT\n"
    )
    assert [(chunk.start_line, chunk.symbol) for chunk in assert_covers("a.md", text)] == [
        (1, ""),
        (4, "Guide > Install"),
        (12, "Guide > Usage in C#"),
        (16, "Licence"),
    ]


@pytest.mark.parametrize("indent", [None, 1])
def test_notebook_gives_its_cells_and_no_outputs(indent):
    cells = [
        {"cell_type": "markdown", "source": "# Sales\r\nHalf a pair: \ud83d"},
        {"cell_type": "code", "source": []},
        {"cell_type": "code", "source": ["\n", "def plot():\n", "    pass"], "outputs": ["noise"]},
    ]
    chunks = chunk_source("a.ipynb", json.dumps({"cells": cells}, indent=indent))
    assert [(c.cell, c.start_line, c.language, c.symbol, c.text) for c in chunks] == [
        (1, 1, "markdown", "Sales", "# Sales\nHalf a pair: ?"),
        (3, 2, "python", "plot", "def plot():\n    pass"),
    ]


def test_import_loads_no_parser_and_no_decoder():
    script = "import sys, p3fusion.source; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "p3fusion.source" in loaded
    assert "tree_sitter" not in loaded
    assert "chardet" not in loaded
