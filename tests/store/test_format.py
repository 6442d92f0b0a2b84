"""What format 1 stored still opens, whole. The fixtures have two questions each, and are never regenerated."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import cotdyn
from tests.support.experiments import computed, record_files, table

FIXTURE = Path(__file__).parents[1] / "fixtures/format1"


def assert_whole():
    traces = json.loads(cotdyn.load("outputs/smoke").to_json(orient="records", double_precision=6))
    expected = json.loads((FIXTURE / "traces.json").read_text())
    for row in expected:  # its judge is keywords, whose verdict is of a mention
        row["mentions"] = row.pop("verbalised")
    assert [{name: row[name] for name in expected[0]} for row in traces] == expected


@pytest.mark.parametrize(
    "source",
    [
        ("run", "smoke", "--datasets", "sample-choice", "--limit", 2, "--no-compute"),
        ("tables", "--bundle", FIXTURE / "bundle.zip"),
    ],
)
def test_a_store_and_a_bundle(cli, source):
    if source[0] == "run":
        shutil.copytree(FIXTURE / "outputs", "outputs")
        assert_whole()
        cli("judge", *source[1:-1], "--readout", "released")  # by keywords, whose rules have a version
    cli(*source, "--readout", "released")
    assert_whole()
    for path in FIXTURE.glob("*.csv"):
        expected = pd.read_csv(path).filter(regex="(?<!_low)(?<!_high)$")  # intervals are worked out, not stored
        # Keywords give mentions, and no score.
        expected = expected.drop(
            columns=["score", "raw", "undefined_resamples", "undefined_because"], errors="ignore"
        ).rename(columns={"verbalised": "mentioned"})
        pd.testing.assert_frame_equal(table(path.stem, "outputs/smoke/released")[list(expected)], expected)


def test_a_store_of_e6fa9ad_is_used_as_it_is(cli):
    shutil.copytree(FIXTURE.with_name("e6fa9ad"), ".", dirs_exist_ok=True)
    costly = {kind: record_files(kind) for kind in ("traces", "probes", "edits", "rewrites", "verdicts", "plans")}
    # Only the probes that land on padding are made again, since pad tokens now attend to their whole row.
    on_padding = {}
    for stage, kind in (("probe as released", "released"), ("probe padded", "padded")):
        if count := sum(pd.read_parquet(path).on_padding.map(any).sum() for path in record_files(kind)):
            on_padding[stage] = count

    result = cli("tables", "everything.toml")
    assert computed(result.stderr) == on_padding and "Incomplete" not in result.stdout
    assert {kind: record_files(kind) for kind in costly} == costly
    for path in Path("tables").glob("*.csv"):
        expected = pd.read_csv(path).drop(columns="provenance", errors="ignore")
        # The records decide the estimates and counts. How an interval is made may change.
        expected = expected.loc[:, ~expected.columns.str.contains("_low$|_high$|undefined_resamples")]
        pd.testing.assert_frame_equal(table(path.stem, "outputs/everything")[list(expected)], expected, obj=path.stem)


def test_a_store_of_open_answers_is_used_as_it_is(cli):
    shutil.copytree(FIXTURE.with_name("open"), ".", dirs_exist_ok=True)
    costly = {kind: record_files(kind) for kind in ("traces", "probes", "nocot", "plans")}
    assert "Incomplete" not in cli("tables", "open.toml").stdout
    assert {kind: record_files(kind) for kind in costly} == costly
    for path in Path("tables").glob("*.csv"):
        expected = pd.read_csv(path).drop(columns="provenance")
        expected = expected.loc[:, ~expected.columns.str.contains("_low$|_high$|undefined_resamples")]
        pd.testing.assert_frame_equal(table(path.stem, "outputs/open")[list(expected)], expected, obj=path.stem)
