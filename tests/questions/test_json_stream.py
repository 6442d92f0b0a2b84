"""The stream of JSON values gives what `json.loads` gives, wherever its blocks end."""

import io
import json
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotdyn import CotdynError
from cotdyn.questions.formats import json_stream

TEXTS = st.text(st.sampled_from('a "\\\n,[]{}é😀\u2028'), max_size=6)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=6)
BLOCKS = st.integers(1, 12)
INDENTS = st.sampled_from([None, 0, 2])


def loads(text):
    return json.loads(text, parse_int=str, parse_float=str)


def streamed(text, block, as_list):
    with patch.object(json_stream, "BLOCK_CHARACTERS", block):
        stream = json_stream.JsonStream(io.StringIO(text), Path("t.json"))
        if as_list:
            return list(stream.items())
        return [(stream.line, stream.value()) for _ in iter(stream.peek, "")]


@given(st.lists(VALUES, max_size=4), BLOCKS, INDENTS, st.booleans())
def test_the_items_of_a_list(values, block, indent, escaped):
    text = json.dumps(values, indent=indent, ensure_ascii=escaped)
    assert streamed(text, block, as_list=True) == loads(text)


@given(st.lists(st.tuples(VALUES, st.sampled_from(["\n", " ", "\n\n \n"])), max_size=4), BLOCKS, INDENTS)
def test_values_one_after_another_with_their_lines(values, block, indent):
    text = ""
    expected = []
    for value, gap in values:
        own = json.dumps(value, indent=indent, ensure_ascii=False)
        expected.append((text.count("\n") + 1, loads(own)))
        text += own + gap
    assert streamed(text, block, as_list=False) == expected


@given(st.lists(VALUES, min_size=1, max_size=3), BLOCKS, INDENTS, st.data())
def test_a_list_that_breaks_off_is_refused_at_the_same_place(values, block, indent, data):
    whole = json.dumps(values, indent=indent)
    text = whole[: data.draw(st.integers(1, len(whole) - 1))]
    with pytest.raises(json.JSONDecodeError) as theirs:
        loads(text)
    with pytest.raises(CotdynError, match=f"line {theirs.value.lineno}, column {theirs.value.colno}: not valid JSON"):
        streamed(text, block, as_list=True)
