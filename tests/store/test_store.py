import json
import re
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotdyn import CotdynError
from cotdyn.records import FORMAT, Scope, Trace
from cotdyn.store import Writer, store
from cotdyn.store.store import Store

SCOPE = Scope(Trace, "s")
TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=20)


def trace(key, response):
    return Trace(key, f"d{response}", ("A", "B"), "", "", response, "stop")


def responses(root):
    table = Store(root).read(SCOPE)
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
                Store(Path(folder)).put(SCOPE, [trace(*pair) for pair in batch])
            assert responses(Path(folder)) == expected


@settings(max_examples=40)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_any_damage_is_noticed_and_costs_only_its_file(where, truncate):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        Store(root).put(SCOPE, [trace("kept", "x")])
        path = Store(root).put(SCOPE, [trace("lost", "y")])
        content = bytearray(path.read_bytes())
        at = int(where * len(content))
        content[at] ^= 1
        path.write_bytes(content[:at] if truncate else content)
        assert responses(root) == {"kept": "x"}
        assert path.exists() and not (root / "damaged").exists()  # reading changes nothing
        Store(root).set_aside_damaged(SCOPE)
        assert responses(root) == {"kept": "x"} and not path.exists()
        assert [file.name.endswith(path.name) for file in (root / "damaged").iterdir()] == [True]


def test_a_busy_writer_stores_what_it_has_and_ends_with_one_file(tmp_path):
    with Writer(Store(tmp_path), SCOPE) as busy:
        for key in "ab":
            busy.add(trace(key, key))
            for _ in range(600):  # only so that a hang ends
                if key in responses(tmp_path):
                    break
                time.sleep(0.05)
            assert key in responses(tmp_path)
    assert len(Store(tmp_path).files(SCOPE)) == 1


def test_however_long_a_writer_runs_it_waits_no_longer_than_the_docs_say(tmp_path):
    waits = []
    busy = Writer(Store(tmp_path), SCOPE)
    busy._closing = SimpleNamespace(wait=lambda seconds: waits.append(seconds) or len(waits) > 1000, set=lambda: None)
    with busy:
        pass
    promised = re.search(r"stored within (\d+) seconds", (Path(__file__).parents[2] / "docs/records.md").read_text())
    assert waits[0] < 1 and max(waits) == waits[-1] == int(promised[1])


def test_a_reader_survives_a_merge_by_another_process(tmp_path, monkeypatch):
    small = [Store(tmp_path).put(SCOPE, [trace(key, key)]) for key in "ab"]
    intact = store.intact

    def merge_first(path):
        if small:
            Store(tmp_path).put(SCOPE, [trace("a", "a"), trace("b", "b")])
            while small:
                small.pop().unlink()
        return intact(path)

    monkeypatch.setattr(store, "intact", merge_first)
    assert responses(tmp_path) == {"a": "a", "b": "b"}


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "format.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(CotdynError, match="Upgrade cotdyn"):
        Store(tmp_path)


def test_a_file_that_another_process_repairs_is_read_again(tmp_path):
    ours, path = Store(tmp_path), Store(tmp_path).put(SCOPE, [trace("a", "a")])
    path.write_bytes(b"damaged")
    ours.set_aside_damaged(SCOPE)
    assert Store(tmp_path).put(SCOPE, [trace("a", "a")]) == path
    ours.set_aside_damaged(SCOPE)
    assert ours.keys(SCOPE) == {"a"}


def test_the_texts_of_a_file_with_no_wanted_key_are_not_read(tmp_path, monkeypatch):
    for key in "abc":
        Store(tmp_path).put(SCOPE, [trace(key, key), trace(2 * key, key)])
    columns_read = []
    read = store.pq.ParquetFile.read

    def noted(file, columns, **options):
        columns_read.extend(columns)
        return read(file, columns, **options)

    monkeypatch.setattr(store.pq.ParquetFile, "read", noted)
    assert list(Store(tmp_path).records(SCOPE, ["b", "absent"])) == [trace("b", "b")]
    assert columns_read.count("response") == 1
    assert Store(tmp_path).read(SCOPE, keys=[]).schema == Store(tmp_path).read(SCOPE).schema
