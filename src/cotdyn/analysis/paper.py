"""The paper's numbers and its grid of cells, and how much of that grid a run covers."""

from functools import cache

import pandas as pd

from cotdyn.analysis.measured import Measured
from cotdyn.plumbing import SHIPPED
from cotdyn.records import Cell

NOT_RUN = "not run"


@cache
def read(name: str) -> pd.DataFrame:
    """Return one of the published tables. Callers share it, so they must not change it."""
    return pd.read_csv(SHIPPED / "published" / f"{name}.csv")


def no_cot_accuracy(cell: Cell) -> float:
    return read("accuracy").set_index(["model", "dataset"]).no_cot[cell.model, cell.dataset]


def task_group_of(benchmark: str) -> str:
    """Return "musr" for "musr-mm", for example."""
    return benchmark.partition("-")[0]


def paper_cells(group: str | None = None, task_group: str | None = None) -> list[Cell]:
    """Return the paper's uncued cells, or those of one group of models or of tasks."""
    cells = []
    for row in read("accuracy").itertuples():
        if group in (None, row.group) and task_group in (None, task_group_of(row.dataset)):
            cells.append(Cell(row.model, row.dataset))
    return cells


def paper_cued_cells(model_or_group: str | None = None) -> list[Cell]:
    return [
        Cell(row.model, row.dataset, row.cue)
        for row in read("faithfulness").itertuples()
        if model_or_group in (None, row.model, row.group)
    ]


def comparable(measured: Measured) -> set[Cell]:
    """Return the cells that have traces of a paper's model, with its settings, on a benchmark."""
    manifest = measured.manifest
    models = {model.id for model in manifest.models if model.as_published}
    benchmarks = {data.id for data in manifest.datasets if data.in_paper}
    # The paper draws its cues' targets uniformly.
    cells = manifest.cells() if manifest.cue_target == "uniform" else measured.uncued_cells()
    return {
        cell
        for cell in cells
        if cell.model in models and cell.dataset in benchmarks and len(measured[cell])
    }


def overlaps(measured: Measured) -> bool:
    """Return whether any of the run's numbers can be compared with the paper's."""
    return bool(comparable(measured.with_screened))


def counterpart(measured: Measured, in_paper: str) -> list[str]:
    """Return the note that names a result's place in the paper, if the run has cells of it."""
    if in_paper and overlaps(measured):
        return [f"After the paper's {in_paper}."]
    return []


def is_reproduction(measured: Measured) -> bool:
    """Return whether the run has the paper's whole grid, on every question."""
    benchmarks = [data for data in measured.manifest.datasets if data.in_paper]
    if measured.total_missing or not all(data.whole for data in benchmarks):
        return False
    return {*paper_cells(), *paper_cued_cells()} <= comparable(measured)


def scope(measured: Measured) -> str:
    """Say how much of the paper the run covers."""
    if not overlaps(measured):
        return "This is not a reproduction: it runs none of the paper's models on its benchmarks."
    if not is_reproduction(measured):
        return "This is not a reproduction: it covers only part of the paper's grid or questions."
    return "This run covers the paper's whole grid."


def standing(measured: Measured) -> str:
    """Say how much of the paper the run covers, and how it differs from it."""
    sentences = [scope(measured)]
    if not overlaps(measured):
        return sentences[0]
    screened = len(measured.with_screened.rows) - len(measured.rows)
    if screened:
        sentences.append(
            f"No-CoT accuracy and entropy include {screened:,} probes from `cotdyn screen`, which "
            "have no trace."
        )
    differences = [
        "the prompts' wording is cotdyn's own",
        "the splits and cue targets are its own choice",
    ]
    judge = measured.manifest.judge
    if not judge.as_published:
        differences.append(f"the judge is {judge.name}, not GPT-4.1")
    sentences.append(f"It differs from the paper in that {'; '.join(differences)}.")
    return " ".join(sentences)


def notes(measured: Measured) -> list[str]:
    """Return the notes of a table that sets the run against the paper."""
    return [standing(measured)]
