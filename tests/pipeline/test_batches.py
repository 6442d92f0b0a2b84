"""Texts are read in batches, which must change no result."""

from pathlib import Path

import pytest

from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.products import analyse
from cotdyn.plumbing import batches
from cotdyn.records import Trace
from cotdyn.report import explorer
from cotdyn.store import Store
from tests.support.compare import contents
from tests.support.imports import ROWS, save


@pytest.mark.parametrize("count", [0, 1, 1000, 1001, 32_001, 1_000_000])
def test_few_batches_cover_every_row_once_and_in_order(count):
    rows = range(count)
    parts = [rows[batch] for batch in batches.batch_slices(count)]
    assert [row for part in parts for row in part] == list(rows)
    assert all(parts) and len(parts) <= batches.MOST_BATCHES


def explored(folder):
    frames = Frames.of_folder(Path(folder))
    return list(explorer.chunks(analyse(frames), frames.quotations()))


def test_an_import_in_small_batches_holds_few_texts_and_gives_the_same_results(cli, quick, monkeypatch):
    file = save("mine.jsonl", [*ROWS, *(row | {"model": "other"} for row in ROWS)])
    cli("import", file, "--monitorability", "--out", "whole")
    whole = explored("whole/mine")

    sizes = []
    records = Store.records

    def counted(store, scope, keys=None):
        found = list(records(store, scope, keys))
        if scope.kind is Trace:
            sizes.append(len(found))
        return iter(found)

    monkeypatch.setattr(Store, "records", counted)
    monkeypatch.setattr(batches, "SMALLEST_BATCH", 2)
    cli("import", file, "--monitorability", "--out", "batched")
    assert explored("batched/mine") == whole and whole[0].traces == 18
    assert contents("batched/mine/tables") == contents("whole/mine/tables")
    assert max(sizes) == 2
