"""Build the tables, the figures and the report from a run's joined records."""

import gc
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial

import pandas as pd

from cotdyn.analysis import Measured
from cotdyn.analysis.findings import one_screen
from cotdyn.analysis.verdict import verdict
from cotdyn.errors import CotdynError
from cotdyn.layout.text_table import TextTable
from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.stamp import Files, Stamp
from cotdyn.plumbing import digest
from cotdyn.plumbing.workers import Workers, useful_count
from cotdyn.report import tables
from cotdyn.report.results import Results
from cotdyn.text.readout import Readout

# If any of these columns changes, what was built from the rows is out of date.
DECIDING_COLUMNS = [
    "digest",
    "probe_key",
    "answer",
    "mentioned",
    "verbalised",
    "reply_mentioned",
    "flagged",
    "twin_flagged",
]
# Workers make the figures' pictures. One process cannot draw fast enough to keep more of them busy.
MOST_WORKERS = 4


def measure(frames: Frames, readout: Readout = Readout.TEXT, **companions: Measured) -> Measured:
    rows = frames.in_readout(readout)
    return Measured(frames.manifest, rows, frames.joined.planted, readout, **companions)


def analyse(frames: Frames, readout: Readout = Readout.TEXT) -> Results:
    with_texts = partial(frames.with_texts, readout=readout)
    if readout != Readout.TEXT:
        # The controls and the screened questions use the paper's readout, so they are left out.
        return Results(measure(frames, readout, other_readout=measure(frames)), with_texts)

    manifest = frames.manifest
    companions = {}
    if manifest.audit and frames.rows.complete.any():
        companions["other_readout"] = measure(frames, Readout.RELEASED)
    if frames.screened is not None:
        companions["with_screened"] = Measured(manifest, frames.screened, frames.joined.planted)
    edits = frames.edits() if manifest.controls else None
    return Results(measure(frames, Readout.TEXT, **companions), with_texts, edits)


@contextmanager
def _older_objects_frozen() -> Iterator[None]:
    """Building sets off full collections. Each would walk every row, and all of torch."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@_older_objects_frozen()
def build(
    joined: Joined, stamp: Stamp, products: Collection[str], request: str | None = None
) -> int:
    """Write the products. Return how many traces, and records of controls, are missing."""
    frames = Frames(joined)
    _check_has_probes(frames, stamp.readout)
    count = useful_count(MOST_WORKERS) if "figures" in products else 0
    # The workers start first, so that they are ready for the first figure. They then make the
    # pictures of the first figures while this process computes the tables of the later ones.
    with Workers(count, "cotdyn.report.pictures:in_worker") as workers:
        results = analyse(frames, stamp.readout)
        if "figures" in products:
            from cotdyn.report import figures, page, saving  # These load matplotlib.

            drawings = figures.figures(results, figures.of_run(results))
            drawn = saving.saved(drawings, stamp.looks, workers)
    measured = results.measured
    texts = [*results.texts, verdict(measured), one_screen(measured)]

    made: dict[str, Files] = {}
    if "tables" in products:
        made["tables"] = tables.files(results.frames, texts)
    if "figures" in products:
        made["figures"] = saving.files(drawn)
        if "report" in products:
            made["report"] = page.files(results, drawn, frames.quotations())

    missing = _missing(measured)
    is_finished = not missing and not measured.outdated and _is_judged(joined, measured)
    content = _content_digest(joined, results)
    stamp.write(request if is_finished else None, joined.manifest, content, made, texts)
    return missing


@_older_objects_frozen()
def screen(joined: Joined, stamp: Stamp) -> list[TextTable]:
    """Write only the screen's own tables and figure, since there may be no trace."""
    from cotdyn.report import figures, saving  # These load matplotlib.

    frames = Frames(joined)
    results = Results(measure(frames), frames.with_texts, frames.edits(), only_controls=True)
    drawn = saving.saved(figures.figures(results, figures.of_tables(results)), stamp.looks)
    table_files = tables.files(results.frames, results.texts)
    stamp.write_beside({"tables": table_files, "figures": saving.files(drawn)})
    return results.texts


def _check_has_probes(frames: Frames, readout: Readout) -> None:
    name = frames.manifest.name
    rows = frames.in_readout(readout)
    if rows.complete.any():
        return
    if readout == Readout.TEXT:
        if frames.screened is None:
            raise CotdynError(f"There are no probed traces of {name}. Make them with `cotdyn run`.")
    elif rows.skipped.sum() < sum(frames.manifest.cells().values()):
        raise CotdynError(
            f"There are no released-readout probes of {name}. "
            "Make them with `cotdyn run --readout released`."
        )


def _audited(measured: Measured) -> Measured | None:
    """Return the released readout, if the run computes it beside the paper's."""
    return measured.other_readout if measured.readout == Readout.TEXT else None


def _missing(measured: Measured) -> int:
    missing = measured.total_missing + measured.missing_edits
    audited = _audited(measured)
    if audited:
        missing += max(0, audited.total_missing - measured.total_missing) + audited.outdated
    return missing


def _is_judged(joined: Joined, measured: Measured) -> bool:
    """Return whether the judge has seen the planted cases, and every trace that needs it."""
    if measured.rows.row.isin([trace.index for trace in joined.unjudged]).any():
        return False
    return not measured.cued_cells() or measured.trial.tried == measured.trial.total


def _content_digest(joined: Joined, results: Results) -> str:
    """Return a digest of the records that the results rest on."""
    measured = results.measured
    rows = pd.util.hash_pandas_object(measured.rows[DECIDING_COLUMNS]).tolist()
    parts = [rows, measured.trial.tried, measured.outdated]
    if results.controls:
        parts.append(len(joined.edits) - joined.missing_edits)
    audited = _audited(measured)
    if audited:
        parts.extend([len(audited.rows), audited.outdated])
    return digest(*parts)
