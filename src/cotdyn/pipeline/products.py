"""Build tables, figures and the report from a manifest and its records."""

from collections.abc import Collection
from functools import partial

import pandas as pd

from cotdyn.analysis.health import LOW_OPTION_MASS
from cotdyn.analysis.measured import Study
from cotdyn.analysis.results import Results
from cotdyn.errors import CotdynError
from cotdyn.pipeline.stamp import Stamp
from cotdyn.plumbing.hashing import digest
from cotdyn.plumbing.progress import warn
from cotdyn.records.manifest import Manifest
from cotdyn.report import tables
from cotdyn.store import join as records
from cotdyn.store.store import Store


def analyse(manifest: Manifest, store: Store, released: bool = False) -> Results:
    frame = records.collect(manifest, store)
    verdicts = records.planted_verdicts(manifest, store)
    study = Study(manifest, frame, verdicts)
    if not released:
        return Results(study)
    return Results(Study(manifest, records.as_released(frame, manifest, store), verdicts), study)


def build(manifest: Manifest, stamp: Stamp, products: Collection[str], released: bool, request: str | None) -> int:
    """Returns how many traces are missing."""
    store = manifest.store(stamp.folder)
    results = analyse(manifest, store, released)
    study = results.study
    if study.rows.empty and not (released and not study.total_missing):
        what = "released-readout probes" if released else "probed traces"
        raise CotdynError(
            f"There are no {what} of {manifest.name}. Make them with `cotdyn run{' --readout released' * released}`."
        )
    laid_out = tables.tables(results)
    with_texts = partial(records.with_steps, manifest=manifest, store=store)

    made = {}
    if "tables" in products:
        made["tables"] = dict(tables.files(results, laid_out))
    if "figures" in products:
        from cotdyn.report import figures

        made["figures"] = figures.files(results, with_texts)
    if "report" in products:
        from cotdyn.report import page

        quotations = store.read("verdicts", manifest.judge.scope, ["quotation"]).to_pandas().set_index("key").quotation
        made["report"] = {"report.html": page.render(study, laid_out, made["figures"], with_texts, quotations).encode()}

    used = study.rows[["digest", "probe_key", "answer", "verbalised"]]
    content = digest(pd.util.hash_pandas_object(used).tolist(), study.trial.tried, study.outdated)
    unjudged = (study.rows.switched & study.rows.verbalised.isna()).any()
    untried = study.cued_cells() and study.trial.tried < study.trial.total
    unfinished = study.total_missing or study.outdated or unjudged or untried
    stamp.write(None if unfinished else request, manifest, content, made, laid_out)

    health = results.frames["health"]
    if low := health[health.flagged & (health.check == LOW_OPTION_MASS)].model.unique().tolist():
        warn(f"Option mass is low for {', '.join(low)}: often the model was not about to answer. See the health table.")
    return study.total_missing
