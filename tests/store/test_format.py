"""What format 1 stored still opens, whole. The fixture is two questions of smoke, and is never regenerated."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import cotdyn
from tests.support.experiments import table

FIXTURE = Path(__file__).parents[1] / "fixtures/format1"


def assert_whole():
    traces = json.loads(cotdyn.load("outputs/smoke").to_json(orient="records", double_precision=6))
    expected = json.loads((FIXTURE / "traces.json").read_text())
    for row in expected:  # its judge is keywords, whose verdict is of a mention
        row["mentioned"] = row.pop("verbalised")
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
