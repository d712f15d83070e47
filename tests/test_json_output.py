import io
import json
import unicodedata
from contextlib import redirect_stdout

import pytest
from hypothesis import given
from hypothesis import strategies as st

from p3fusion_cli.output import print_json

AWKWARD = st.sampled_from('\x1b\x7f\x9b\u2028\u202e\udcff\\"\n')


def printed(value, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, newline="\n")
    with redirect_stdout(stream):
        print_json(value)
    stream.flush()
    return stream.buffer.getvalue()


def test_a_utf8_stream_gets_text_as_it_is():
    assert printed("выгрузка 導出 🙂", "UTF8") == '"выгрузка 導出 🙂"\n'.encode()


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
@given(st.lists(st.characters(codec="utf-8") | AWKWARD).map("".join))
def test_any_text_is_valid_json_that_no_terminal_obeys(encoding, text):
    written = printed({text: [text]}, encoding).decode("utf-8")
    assert json.loads(written) == {text: [text]}
    assert {c for c in written if unicodedata.category(c) == "Cc" or c == "\u202e"} == {"\n"}
