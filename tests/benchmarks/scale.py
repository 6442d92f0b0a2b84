"""Tables, figures, the report and a finished `make all`, from planted records of the paper's size."""

import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from cotdyn import parse_response
from cotdyn.report import BESIDE_THE_PAGE
from tests.benchmarks import texts
from tests.benchmarks.measure import medians, row
from tests.support.grid import World, paper_run, plant_grid

TENTH = 70  # questions per benchmark: 7,280 traces
COTDYN = [sys.executable, "-m", "cotdyn"]
USAGE = Path(__file__).with_name("usage.py")


def plant(out, limit=None):
    pools = {True: [], False: []}
    for sample in texts.samples():
        cot = "\n\n".join(sample.steps)
        if "think>" not in cot and (sample.thinking or parse_response(cot + "\n\nAnswer: A", "AB").cot == cot):
            pools[sample.thinking].append((cot, len(sample.steps)))
    run = paper_run(out, limit, passage=lambda name: "A long passage. " * 250 * name.startswith(("musr", "lsat-rc")))
    thinks = {model.id: model.thinking for model in run.models}

    def cot(rng, row):
        text, steps = rng.choice(pools[thinks[row.model]])
        return f"{row.index} {text}", steps

    plant_grid(run, World(), cot)


def command(*arguments):
    """Seconds, and gigabytes at the peak."""
    done = subprocess.run([sys.executable, USAGE, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return [*map(float, done.stdout.split())]


def cold(name, out, repeats, *options):
    results = []
    for _ in range(repeats):
        (out / "paper/built.json").unlink(missing_ok=True)
        results.append(command(*COTDYN, name, "paper", "--out", out, "--figures", out / "figures", *options))
    return [median(values) for values in zip(*results, strict=True)]


def in_a_browser(report, repeats):
    """Seconds to open it, to find a question by its id, and to search every trace for words that none has."""
    from tests.support.browser import chromium

    with chromium() as browser:

        def load(address="", until="#detail article"):
            with browser.new_page() as page:
                page.goto(report.as_uri() + address)
                page.wait_for_selector(until, timeout=600_000)
                return page.locator("#traces button").all_inner_texts()

        by_id = partial(load, f"#q={load()[0]}")
        return medians(
            repeats, load, by_id, partial(load, "#q=%22in+no+trace+at+all%22", "#count:text-matches('^0 of')")
        )


def rows(repeats):
    yield row("cotdyn --help", median(command(*COTDYN, "--help")[0] for _ in range(9)), "s", at_most=0.3)
    with tempfile.TemporaryDirectory() as folder:
        whole, tenth = Path(folder, "whole"), Path(folder, "tenth")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.starmap(plant, [(whole,), (tenth, TENTH)])
        size = sum(path.stat().st_size for path in whole.rglob("*.parquet"))
        time, memory = cold("tables", whole, repeats)
        yield row("Tables from 72,496 traces", time, "s", f"{size / 1e6:.0f} MB of records", at_most=20)
        yield row("Tables from 72,496 traces: peak memory", memory, "GB", at_most=2)
        yield row(
            "Tables: cost against a tenth as many",
            time / cold("tables", tenth, repeats, "--limit", str(TENTH))[0],
            "×",
            at_most=12,
        )
        longer, memory = cold("run", whole, repeats)
        yield row("Figures and the report: time beyond the tables", longer - time, "s", at_most=60)
        yield row("Figures and the report: peak memory", memory, "GB", at_most=2)
        make = ("make", "all", "EXPERIMENT=paper", f"OUT={whole}", f"FIGURES={whole / 'figures'}", f"VENV={sys.prefix}")
        yield row(
            "A finished make all, at the paper's size",
            median(command(*make)[0] for _ in range(repeats)),
            "s",
            at_most=2,
        )
        report = whole / "paper/report.html"
        if shutil.which("chromium"):
            opening, by_id, by_words = in_a_browser(report, repeats)
            beside = sum(path.stat().st_size for path in report.with_name(BESIDE_THE_PAGE).iterdir())
            yield row("The report opens in Chromium", opening, "s", f"{report.stat().st_size / 1e6:.1f} MB", at_most=2)
            yield row("It opens on a question's id", by_id, "s", at_most=2)
            yield row("It opens and searches every trace", by_words, "s", f"{beside / 1e6:.0f} MB beside the page")
