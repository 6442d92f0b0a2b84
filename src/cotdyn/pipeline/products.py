"""Build tables, figures and the report from a run's joined records."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from cotdyn.analysis import Measured
from cotdyn.analysis.health import models_with_low_mass
from cotdyn.analysis.verdict import verdict
from cotdyn.config.options import CHOOSING, Options
from cotdyn.controls.data import Edits
from cotdyn.errors import CotdynError
from cotdyn.layout.text_table import TextTable
from cotdyn.pipeline.stamp import Files, Stamp, own_code
from cotdyn.plumbing import digest, warn
from cotdyn.questions import BENCHMARKS, Dataset, dataset_entry, source
from cotdyn.records import OWN_RECORDS, Manifest, Scope, StoredQuestion
from cotdyn.report import tables
from cotdyn.report.results import Results
from cotdyn.store import Store, bundle, by_id, manifests
from cotdyn.store.join import Joined, unjudged_among
from cotdyn.text.readout import Readout


def analyse(joined: Joined, readout: Readout = Readout.TEXT) -> Results:
    def measure(rows: pd.DataFrame, readout: Readout, **companions: Measured | None) -> Measured:
        return Measured(joined.manifest, rows, joined.planted, readout, **companions)

    if readout is Readout.RELEASED:
        # The controls and the screened questions use the paper's readout, so they are left out.
        by_text = measure(joined.rows, Readout.TEXT)
        return Results(measure(joined.released, readout, other_readout=by_text), joined.with_texts)

    companions = {}
    if joined.manifest.audit and joined.rows.complete.any():
        companions["other_readout"] = measure(joined.released, Readout.RELEASED)
    if joined.screened is not None:
        companions["with_screened"] = measure(joined.screened, readout)
    edits = _edits(joined) if joined.manifest.controls else None
    return Results(measure(joined.rows, readout, **companions), joined.with_texts, edits)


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

    results = analyse(joined, Readout.RELEASED if stamp.released else Readout.TEXT)
    measured = results.measured
    laid_out = [*results.texts, verdict(measured)]
    made: dict[str, Files] = {}
    if "tables" in products:
        made["tables"] = tables.files(results.frames, laid_out)
    if "figures" in products:
        from cotdyn.report import figures, page, saving  # matplotlib

        drawn = saving.saved(figures.figures(results, figures.of_run(results)), stamp.looks)
        made["figures"] = saving.files(drawn)
    if "report" in products:
        made["report"] = page.files(results, drawn, joined.quotations())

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
    audited = measured.other_readout
    if audited and measured.readout is Readout.TEXT:
        content = digest(content, len(audited.rows), audited.outdated)
        missing += max(0, audited.total_missing - measured.total_missing) + audited.outdated
    unjudged = len(unjudged_among(measured.rows))
    untried = measured.cued_cells() and trial.tried < trial.total
    unfinished = missing or measured.outdated or unjudged or untried
    stamp.write(None if unfinished else request, joined.manifest, content, made, laid_out)

    low = models_with_low_mass(measured)
    if low:
        warn(
            f"Option mass is low for {', '.join(low)}: often the model was not about to answer. See the health table."
        )
    return missing


def screen(joined: Joined, stamp: Stamp) -> list[TextTable]:
    """Its own tables and figure alone: there may be no trace."""
    from cotdyn.report import figures, saving  # matplotlib

    measured = Measured(joined.manifest, joined.rows, joined.planted)
    results = Results(measured, joined.with_texts, _edits(joined), only_controls=True)
    drawn = saving.saved(figures.figures(results, figures.of_tables(results)), stamp.looks)
    stamp.write_beside(
        {"tables": tables.files(results.frames, results.texts), "figures": saving.files(drawn)}
    )
    return results.texts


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
