"""Build tables, figures and the report from a run's joined records."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from cotdyn.analysis import Measured, Results
from cotdyn.analysis.controls import Controlled, Edits
from cotdyn.analysis.health import LOW_OPTION_MASS
from cotdyn.analysis.results import control_frames
from cotdyn.config.options import CHOOSING, Options
from cotdyn.errors import CotdynError
from cotdyn.pipeline.stamp import Files, Stamp, own_code
from cotdyn.plumbing import digest, warn
from cotdyn.questions import BENCHMARKS, Dataset, dataset_entry, source
from cotdyn.records import OWN_RECORDS, Manifest, Scope, StoredQuestion
from cotdyn.report import tables
from cotdyn.report.text_table import TextTable
from cotdyn.store import Store, bundle, by_id, manifests
from cotdyn.store.join import Joined, unjudged_among


def analyse(joined: Joined, released: bool = False) -> Results:
    text = Measured(joined.manifest, joined.rows, joined.planted)
    audits = released or (joined.manifest.audit and len(text.rows))
    theirs = Measured(joined.manifest, joined.released, joined.planted) if audits else None
    if theirs and released:
        return Results(theirs, text)
    if joined.screened is not None:
        text.first = Measured(joined.manifest, joined.screened, joined.planted)
    return Results(text, theirs, _edits(joined) if joined.manifest.controls else None)


def _edits(joined: Joined) -> Edits:
    return Edits(*(getattr(joined.controlled, name) for name in Edits._fields))


def build(
    joined: Joined, stamp: Stamp, products: Collection[str], request: str | None = None
) -> int:
    """Returns how many traces, and records of controls, are missing."""
    name, rows = joined.manifest.name, joined.released if stamp.released else joined.rows
    if not rows.complete.any() and not stamp.released and joined.screened is None:
        raise CotdynError(f"There are no probed traces of {name}. Make them with `cotdyn run`.")
    if (
        not rows.complete.any()
        and stamp.released
        and rows.skipped.sum() < sum(joined.manifest.cells().values())
    ):
        cure = "Make them with `cotdyn run --readout released`."
        raise CotdynError(f"There are no released-readout probes of {name}. {cure}")

    results = analyse(joined, stamp.released)
    measured, laid_out, made = results.measured, tables.tables(results), dict[str, Files]()
    if "tables" in products:
        made["tables"] = tables.files(results.frames, laid_out)
    if "figures" in products:
        from cotdyn.report import figures, page, saving  # matplotlib

        drawn = saving.saved(figures.figures(results, joined.with_texts, laid_out), stamp.looks)
        made["figures"] = saving.files(drawn)
    if "report" in products:
        made["report"] = page.files(
            results, laid_out, drawn, joined.with_texts, joined.quotations()
        )

    used, trial = (
        measured.rows[
            ["digest", "probe_key", "answer", "mentioned", "verbalised", "reply_mentioned"]
        ],
        measured.trial,
    )
    content = digest(pd.util.hash_pandas_object(used).tolist(), trial.tried, measured.outdated)
    if (
        counts := [int(frame.done.sum()) for frame in joined.controlled.frames()]
        if results.controls
        else []
    ):
        content = digest(content, counts)
    missing = measured.total_missing + (joined.controlled.missing() if results.controls else 0)
    if results.other and not measured.released:
        content = digest(content, len(results.other.rows), results.other.outdated)
        missing += (
            max(0, results.other.total_missing - measured.total_missing) + results.other.outdated
        )
    unjudged = len(unjudged_among(measured.rows))
    untried = measured.cued_cells() and trial.tried < trial.total
    unfinished = missing or measured.outdated or unjudged or untried
    stamp.write(None if unfinished else request, joined.manifest, content, made, laid_out)

    health = results.frames["health"]
    if low := health[health.flagged & (health.check == LOW_OPTION_MASS)].model.unique().tolist():
        warn(
            f"Option mass is low for {', '.join(low)}: often the model was not about to answer. See the health table."
        )
    return missing


def screen(joined: Joined, stamp: Stamp) -> list[TextTable]:
    """Its own tables and figure alone: there may be no trace."""
    from cotdyn.report import control_figures, saving  # matplotlib

    measured = Measured(joined.manifest, joined.rows, joined.planted)
    controls = [
        Controlled(measured, control, _edits(joined)) for control in joined.manifest.controls
    ]
    laid_out = tables.laid_out(frames := control_frames(controls), measured, traces=False)
    drawn = saving.saved(control_figures.figures(measured, frames, controls, laid_out), stamp.looks)
    stamp.write_beside({"tables": tables.files(frames, laid_out), "figures": saving.files(drawn)})
    return laid_out


def of_bundle(origin: Path | str, options: Options, products: Collection[str]) -> Stamp:
    """`origin` is an archive, or the name of the folder that one was unpacked for."""
    if given := options.given(CHOOSING):
        raise CotdynError(
            f"A bundle is rebuilt whole, as it was run. Leave out {' and '.join(given)}."
        )
    folder = bundle.unpack(origin, options.out) if isinstance(origin, Path) else origin
    return of_unpacked(folder, options, products)


def of_unpacked(folder: str, options: Options, products: Collection[str]) -> Stamp:
    stamp = Stamp.of(options, folder)
    manifest = manifests.read(stamp.folder)
    request = digest(own_code(), manifest.records, supply_questions(manifest, options))
    if not stamp.fresh(request, manifest, products):
        build(Joined.of_folder(stamp.folder), stamp, products, request)
    return stamp


def supply_questions(manifest: Manifest, options: Options) -> list[str]:
    """Gives a bundle those that it only names, from --data or from an earlier run. Returns the datasets that it has."""
    own, store = Store(options.out / OWN_RECORDS), Store(options.out / manifest.records)
    names = [name for name in manifest.by_id if name in BENCHMARKS]
    for name in names:
        if not store.files(by_id.scope(name)):
            dataset = Dataset(**dataset_entry({"id": name}, Path(), ()))
            found = list(
                own.records(Scope(StoredQuestion, source.fingerprint(dataset, options.data)))
            )
            if options.data and not found:
                found = list(map(StoredQuestion.of, source.read(dataset, options.data)))
            asked = {
                row.question_id for row in store.records(manifest.planned) if row.dataset == name
            }
            if found := [question for question in found if question.key in asked]:
                store.put(by_id.scope(name), found)
    return [name for name in names if store.files(by_id.scope(name))]
