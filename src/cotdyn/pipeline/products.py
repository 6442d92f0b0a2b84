"""Build tables, figures and the report from a run's joined records."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from cotdyn.analysis import Measured, Results
from cotdyn.analysis.controls import Controlled, Edits
from cotdyn.analysis.health import LOW_OPTION_MASS
from cotdyn.analysis.results import control_frames
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.pipeline.stamp import Stamp
from cotdyn.plumbing import digest, warn
from cotdyn.report import captions, tables
from cotdyn.report.table import Table
from cotdyn.store import bundle
from cotdyn.store.join import Joined, unjudged_among


def analyse(joined: Joined, released: bool = False) -> Results:
    text = Measured(joined.manifest, joined.rows, joined.planted)
    if released:
        return Results(Measured(joined.manifest, joined.released, joined.planted), text)
    if joined.screened is not None:
        text.first = Measured(joined.manifest, joined.screened, joined.planted)
    return Results(text, edits=_edits(joined) if joined.manifest.controls else None)


def _edits(joined: Joined) -> Edits:
    return Edits(*(getattr(joined.controlled, name) for name in Edits._fields))


def build(joined: Joined, stamp: Stamp, products: Collection[str], request: str | None = None) -> int:
    """Returns how many traces, and records of controls, are missing."""
    name, rows = joined.manifest.name, joined.released if stamp.released else joined.rows
    if not rows.complete.any() and not stamp.released and joined.screened is None:
        raise CotdynError(f"There are no probed traces of {name}. Make them with `cotdyn run`.")
    if not rows.complete.any() and stamp.released and rows.skipped.sum() < sum(joined.manifest.cells().values()):
        cure = "Make them with `cotdyn run --readout released`."
        raise CotdynError(f"There are no released-readout probes of {name}. {cure}")

    results = analyse(joined, stamp.released)
    measured, laid_out, made = results.measured, tables.tables(results), {}
    if "tables" in products:
        made["tables"] = dict(tables.files(results.frames, laid_out, captions.provenance(measured)))
    if "figures" in products:
        from cotdyn.report import figures, page  # matplotlib

        made["figures"] = figures.files(figures.figures(results, joined.with_texts, laid_out))
    if "report" in products:
        html = page.render(measured, laid_out, made["figures"], joined.with_texts, joined.quotations())
        made["report"] = {"report.html": html.encode()}

    used, trial = measured.rows[["digest", "probe_key", "answer", "verbalised", "reply_verbalised"]], measured.trial
    content = digest(pd.util.hash_pandas_object(used).tolist(), trial.tried, measured.outdated)
    if counts := [int(frame.done.sum()) for frame in joined.controlled.frames()] if results.controls else []:
        content = digest(content, counts)
    missing = measured.total_missing + (joined.controlled.missing() if results.controls else 0)
    unjudged = len(unjudged_among(measured.rows))
    untried = measured.cued_cells() and trial.tried < trial.total
    unfinished = missing or measured.outdated or unjudged or untried
    stamp.write(None if unfinished else request, joined.manifest, content, made, laid_out)

    health = results.frames["health"]
    if low := health[health.flagged & (health.check == LOW_OPTION_MASS)].model.unique().tolist():
        warn(f"Option mass is low for {', '.join(low)}: often the model was not about to answer. See the health table.")
    return missing


def screen(joined: Joined, stamp: Stamp) -> list[Table]:
    """Its own tables and figure alone: there may be no trace."""
    from cotdyn.report import control_figures, figures  # matplotlib

    measured = Measured(joined.manifest, joined.rows, joined.planted)
    controls = [Controlled(measured, control, _edits(joined)) for control in joined.manifest.controls]
    frames, provenance = control_frames(controls), captions.provenance(measured, traces=False)
    laid_out = tables.laid_out(frames, joined.manifest.controls, provenance)
    drawn = figures.files(control_figures.figures(measured, frames, controls, laid_out))
    stamp.write_beside({"tables": dict(tables.files(frames, laid_out, provenance)), "figures": drawn})
    return laid_out


def of_bundle(source: Path | str, options: Options, products: Collection[str]) -> Stamp:
    """`source` is an archive, or the name of the folder that one was unpacked for."""
    for name in ("models", "datasets", "limit", "seed", "samples", "cued_samples", "cue_target", "controls", "judge"):
        if getattr(options, name) is not None:
            raise CotdynError(f"A bundle is rebuilt whole, as it was run. Leave out --{name.replace('_', '-')}.")
    folder = bundle.unpack(source, options.out) if isinstance(source, Path) else source
    stamp = Stamp(options.out, options.figures, folder, options.released)
    build(Joined.of_folder(stamp.folder), stamp, products)
    return stamp
