"""Build tables, figures and the report from a run's joined records."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from cotdyn.analysis import Measured, Results
from cotdyn.analysis.health import LOW_OPTION_MASS
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.pipeline.stamp import Stamp
from cotdyn.plumbing import digest, warn
from cotdyn.report import tables
from cotdyn.store import bundle
from cotdyn.store.join import Joined, unjudged_among


def analyse(joined: Joined, released: bool = False) -> Results:
    text = Measured(joined.manifest, joined.rows, joined.planted)
    if released:
        return Results(Measured(joined.manifest, joined.released, joined.planted), text)
    return Results(text)


def build(joined: Joined, stamp: Stamp, products: Collection[str], request: str | None = None) -> int:
    """Returns how many traces are missing."""
    name, rows = joined.manifest.name, joined.released if stamp.released else joined.rows
    if not rows.complete.any() and not stamp.released:
        raise CotdynError(f"There are no probed traces of {name}. Make them with `cotdyn run`.")
    if not rows.complete.any() and rows.skipped.sum() < sum(joined.manifest.cells().values()):
        cure = "Make them with `cotdyn run --readout released`."
        raise CotdynError(f"There are no released-readout probes of {name}. {cure}")

    results = analyse(joined, stamp.released)
    measured, laid_out, made = results.measured, tables.tables(results), {}
    if "tables" in products:
        made["tables"] = dict(tables.files(results, laid_out))
    if "figures" in products:
        from cotdyn.report import figures, page  # matplotlib

        made["figures"] = figures.files(results, joined.with_texts)
    if "report" in products:
        html = page.render(measured, laid_out, made["figures"], joined.with_texts, joined.quotations())
        made["report"] = {"report.html": html.encode()}

    used, trial = measured.rows[["digest", "probe_key", "answer", "verbalised", "reply_verbalised"]], measured.trial
    content = digest(pd.util.hash_pandas_object(used).tolist(), trial.tried, measured.outdated)
    unjudged = len(unjudged_among(measured.rows))
    untried = measured.cued_cells() and trial.tried < trial.total
    unfinished = measured.total_missing or measured.outdated or unjudged or untried
    stamp.write(None if unfinished else request, joined.manifest, content, made, laid_out)

    health = results.frames["health"]
    if low := health[health.flagged & (health.check == LOW_OPTION_MASS)].model.unique().tolist():
        warn(f"Option mass is low for {', '.join(low)}: often the model was not about to answer. See the health table.")
    return measured.total_missing


def of_bundle(source: Path | str, options: Options, products: Collection[str]) -> Stamp:
    """`source` is an archive, or the name of the folder that one was unpacked for."""
    for name in ("models", "datasets", "limit", "seed", "judge"):
        if getattr(options, name) is not None:
            raise CotdynError(f"A bundle is rebuilt whole, as it was run. Leave out --{name}.")
    folder = bundle.unpack(source, options.out) if isinstance(source, Path) else source
    stamp = Stamp(options.out, options.figures, folder, options.released)
    build(Joined.of_folder(stamp.folder), stamp, products)
    return stamp
