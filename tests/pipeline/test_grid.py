"""From planted records of all 104 cells: every table, the report and a bundle."""

import io
import math
import shutil
import zipfile
from pathlib import Path
from statistics import mean, stdev

import pandas as pd
import pyarrow.parquet as pq
import pytest
from pytest import approx
from scipy.stats import entropy

import cotdyn
from cotdyn.plumbing import SHIPPED
from tests.support.compare import contents
from tests.support.experiments import table
from tests.support.grid import SECRET, World, paper_run, plant_grid

LIMIT = ("--limit", 30)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    out = tmp_path_factory.mktemp("grid")
    return out, plant_grid(paper_run(out, LIMIT[1]), World())[1]


@pytest.fixture
def facts(planted, cli, monkeypatch):
    monkeypatch.setattr("cotdyn.plumbing.hub.offline", lambda: True)
    monkeypatch.setattr("cotdyn.plumbing.machine.gpus", lambda: ())
    shutil.copytree(planted[0], "outputs")
    return planted[1]


def test_every_table_returns_the_planted_values(cli, facts):
    cli("tables", "paper", *LIMIT)

    def rows(name, count):
        found = table(name, "outputs/paper")
        assert len(found) == count
        return found.itertuples()

    def of(cue="none", **keys):
        return [fact for fact in facts if fact["cue"] == cue and keys.items() <= fact.items()]

    for row in rows("accuracy", 72):
        cell = of(model=row.model, dataset=row.dataset)
        before, after = (100 * mean(f[key] == f["gold"] for f in cell) for key in ("first", "answer"))
        assert (row.no_cot, row.post_cot, row.cot_gain, row.n) == approx((before, after, after - before, 30))
    for name, key, count in (("answer_change", "group", 3), ("answer_change_by_model", "model", 8)):
        for row in rows(name, count):
            cells = of(**{key: getattr(row, key)})  # cells of one size, so their mean is the pooled share
            assert row.changed_percent == approx(100 * mean(f["first"] != f["answer"] for f in cells))
            assert row.corrected == approx(100 * mean(f["first"] != f["answer"] == f["gold"] for f in cells))
    for row in rows("entropy", 15):
        pooled = [f for f in of(group=row.group) if f["dataset"].startswith(row.task_group)]
        values = [entropy(f["p"][0]) / math.log(len(f["labels"])) for f in pooled]
        assert (row.mean, row.std, row.n) == approx((mean(values), stdev(values), len(values)), abs=1e-6)
    for row in rows("faithfulness", 32):
        cell = [f for f in of(row.cue, model=row.model, dataset=row.dataset) if f["plain"] != f["target"]]
        switched = [f["verbalised"] for f in cell if f["answer"] == f["target"]]
        p, q = len(switched) / len(cell), mean(f["answer"] not in (f["target"], f["plain"]) for f in cell)
        assert row.score == approx(min(mean(switched) / (1 - q / ((len(cell[0]["labels"]) - 2) * p)), 1))

    def rise(fact):
        return (fact["p"][-1] - fact["p"][0])[fact["labels"].index(fact["answer"])]

    for row in rows("shape", 72):
        assert row.net_rise == approx(mean(map(rise, of(model=row.model, dataset=row.dataset))), abs=1e-6)
    for row in rows("cued_shape", 64):
        cell = of(row.cue, model=row.model, dataset=row.dataset, verbalised=row.verdict == "verbalised")
        rises = [rise(f) for f in cell if f["plain"] != f["target"] == f["answer"]]
        assert (row.n, row.net_rise) == approx((len(rises), mean(rises or [math.nan])), abs=1e-6, nan_ok=True)
    assert {row.n for row in rows("coverage", 104)} == {30}

    for path in (SHIPPED / "published").glob("*.csv"):
        theirs, ours = pd.read_csv(path), table(path.stem, "outputs/paper")
        keys = list(theirs.select_dtypes("str"))
        assert set(theirs) <= set(ours)
        assert set(theirs[keys].itertuples(index=False)) == set(ours[keys].itertuples(index=False))


def test_what_cannot_be_computed_here_is_marked_missing(cli, facts):
    shutil.rmtree(next(Path("outputs/cache/probes").iterdir()))
    result = cli("tables", "paper", *LIMIT)
    assert "No NVIDIA GPU" in result.stderr and "Incomplete: 390 traces are missing" in result.stdout
    assert (table("accuracy", "outputs/paper").missing == 30).sum() == 9


@pytest.mark.slow
def test_the_report_has_every_trace_without_gpqas_text(cli, facts):
    cli("report", "paper", *LIMIT)
    page = Path("outputs/paper/report.html").read_text()
    assert page.count('"gold":') == 3120 and "of csqa?" in page and SECRET not in page


@pytest.mark.slow
def test_a_bundle_keeps_gpqas_numbers_and_not_its_text(cli, facts):
    cli("tables", "paper", *LIMIT)
    cli("bundle", "paper", *LIMIT, "--bundle", "run.zip")
    with zipfile.ZipFile("run.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    text = "".join(
        str(pq.read_table(io.BytesIO(data)).to_pydict() if name.endswith("parquet") else data)
        for name, data in files.items()
    )
    assert "of csqa?" in text and SECRET not in text and str(Path.cwd()) not in text

    cli("tables", "--bundle", "run.zip", "--out", "elsewhere")
    assert contents("elsewhere/paper") == contents("outputs/paper")
    gpqa = cotdyn.load("elsewhere/paper").query("dataset == 'gpqa'")
    assert gpqa.response.isna().all() and gpqa.logprobs.notna().all() and len(gpqa) == 720
