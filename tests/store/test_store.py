import json
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotdyn import CotdynError
from cotdyn.store import store
from cotdyn.store.store import Store

TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=20)


def trace(key, response):
    return {"key": key, "digest": f"d{response}", "response": response}


def responses(root):
    table = Store(root).read("traces", "s")
    assert len(set(table["key"].to_pylist())) == len(table)
    return dict(zip(table["key"].to_pylist(), table["response"].to_pylist(), strict=True))


@settings(max_examples=40)
@given(st.lists(st.lists(st.tuples(st.sampled_from("abcdef"), TEXT), min_size=1, max_size=5), max_size=5))
def test_any_writes_read_back_as_one_record_per_key_whatever_their_order(batches):
    expected = {}
    for key, text in sorted((pair for batch in batches for pair in batch), key=lambda pair: pair[1].encode()):
        expected.setdefault(key, text)
    for order in (batches, batches[::-1]):
        with tempfile.TemporaryDirectory() as folder:
            for batch in order:
                Store(Path(folder)).put("traces", "s", [trace(*pair) for pair in batch])
            assert responses(Path(folder)) == expected


@settings(max_examples=40)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_any_damage_is_noticed_and_costs_only_its_shard(where, truncate):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        Store(root).put("traces", "s", [trace("kept", "x")])
        path = Store(root).put("traces", "s", [trace("lost", "y")])
        content = bytearray(path.read_bytes())
        at = int(where * len(content))
        content[at] ^= 1
        path.write_bytes(content[:at] if truncate else content)
        assert responses(root) == {"kept": "x"}
        assert [file.name.endswith(path.name) for file in (root / "damaged").iterdir()] == [True]


def test_a_busy_writer_stores_what_it_has_and_ends_with_one_shard(tmp_path):
    with Store(tmp_path).writer("traces", "s") as writer:
        for key in "ab":
            writer.add(trace(key, key))
            for _ in range(600):  # only so that a hang ends
                if key in responses(tmp_path):
                    break
                time.sleep(0.05)
            assert key in responses(tmp_path)
    assert len(Store(tmp_path).shards("traces", "s")) == 1
    assert store.FLUSH_SECONDS <= 60


def test_a_reader_survives_a_merge_by_another_process(tmp_path, monkeypatch):
    small = [Store(tmp_path).put("traces", "s", [trace(key, key)]) for key in "ab"]
    intact = store.intact

    def merge_first(path):
        if small:
            Store(tmp_path).put("traces", "s", [trace("a", "a"), trace("b", "b")])
            while small:
                small.pop().unlink()
        return intact(path)

    monkeypatch.setattr(store, "intact", merge_first)
    assert responses(tmp_path) == {"a": "a", "b": "b"}


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "format.json").write_text(json.dumps({"format": store.FORMAT + 1}))
    with pytest.raises(CotdynError, match="Upgrade cotdyn"):
        Store(tmp_path)
