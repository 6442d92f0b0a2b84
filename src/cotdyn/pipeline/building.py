"""Compute what a run lacks, and build its tables, figures and report.

A run that has nothing to do ends before pandas is imported.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cotdyn.config.declaring import Role, flag_of
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.layout.text_table import TextTable
from cotdyn.pipeline import Stage, bundles, second_opinion, shipped
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.opening import for_screen, open_run
from cotdyn.pipeline.run import Bundled, Run
from cotdyn.pipeline.stamp import PRODUCTS, Stamp, own_code
from cotdyn.pipeline.survey import prepare, stored_traces
from cotdyn.pipeline.update import update
from cotdyn.plumbing import digest, say
from cotdyn.records import Manifest, Trace
from cotdyn.store import bundle, manifests
from cotdyn.text.readout import Readout


class Goal(NamedTuple):
    """What one command builds."""

    products: Sequence[str]
    # Whether every cell must be computed. Otherwise what cannot be is marked as missing.
    insists: bool = False
    # The readout to use, whatever --readout says.
    readout: Readout | None = None
    # Whether it starts to generate for a run that has only been screened.
    generates_after_screen: bool = True


GOALS = {
    "run": Goal(PRODUCTS, insists=True),
    "tables": Goal(["tables"]),
    "figures": Goal(["figures"]),
    "report": Goal(PRODUCTS),
    "verify": Goal(["tables", "figures"], generates_after_screen=False),
    "audit": Goal(["tables", "figures"], readout=Readout.RELEASED),
}


class Built(NamedTuple):
    """What was built. The caller shows it first, and only then raises the error, if any."""

    folder: Path
    # This is None for a shard, which builds nothing.
    stamp: Stamp | None = None
    products: Sequence[str] = ()
    error: str = ""
    # For --fresh: the tables that compare the run with its shipped records.
    against_shipped: Sequence[TextTable] = ()

    def announce(self) -> None:
        """Say where the files are."""
        if self.stamp is None:
            return
        for product in self.products:
            place = self.stamp.place(product)
            if product == "report":
                place /= "report.html"
            say(f"{product.capitalize()}: {place}")

    def check(self) -> None:
        if self.error:
            raise CotdynError(self.error)


def build(goal: Goal, experiment: str | None, options: Options) -> Built:
    if options.bundle and options.fresh:
        raise CotdynError("--fresh computes, and --bundle does not. Leave out one of them.")
    options = replace(options, readout=goal.readout or options.readout)
    if options.no_compute:
        options = replace(options, shard=None)
    _check_style(options)
    if options.bundle:
        _check_bundle_options(options)
        return _build_unpacked(goal, bundle.unpack(options.bundle, options.out), options)

    computes_all = not options.shard and not options.no_compute
    run = open_run(experiment, options, not options.no_compute, may_use_shipped=computes_all)
    if isinstance(run.source, Bundled):
        return _build_shipped(goal, run)
    built = build_run(goal, run)

    records = shipped.records_of(experiment)
    if options.fresh and records and built.stamp and not built.error:
        from cotdyn.pipeline import drift

        tables = drift.against(records, Stamp(options.out, options.figures, run.name))
        return built._replace(against_shipped=tables)
    return built


def build_run(goal: Goal, run: Run) -> Built:
    options = run.options
    if options.shard:
        outcome = update(run, [Stage.GENERATE, Stage.PROBE, Stage.CONTROLS])
        return Built(run.folder, error=outcome.error)
    stamp = Stamp.of(options, run.name)
    request = run.fingerprint()
    if run.previous and stamp.is_fresh(request, run.previous, goal.products):
        say(f"{run.name} is up to date.")
        return Built(run.folder, stamp, goal.products)
    unpacked = None if goal.insists else _users_bundle(run)
    if unpacked:
        say(f"Using the bundle that was unpacked in {options.out / unpacked.records}.")
        _check_bundle_options(options)
        return _build_unpacked(goal, run.name, options)

    stages = [] if options.no_compute else list(Stage)
    if run.screened_only and not goal.generates_after_screen:
        say(
            f"{run.name} has only been screened, so nothing is generated. "
            "`cotdyn run` computes the rest."
        )
        stages = []
    if options.readout != Readout.TEXT and run.controls:
        say(
            "The controls use the paper's readout, so their tables come without --readout released."
        )
    outcome = update(run, stages, insist=goal.insists)
    if not any(row.is_generated for row in outcome.joined.traces):
        outcome.check()  # A failure is then the reason why there is nothing to build from.

    from cotdyn.pipeline import products

    missing = products.build(outcome.joined, stamp, goal.products, request)
    error = outcome.error
    if missing and goal.insists and not error:
        what = "records" if run.controls or run.audits else "traces"
        error = (
            f"{missing:,} {what} are missing, and marked so. "
            "`cotdyn status` shows where; run again to add them."
        )
    return Built(run.folder, stamp, goal.products, error)


def screen(experiment: str | None, options: Options) -> tuple[Built, list[TextTable]]:
    """Compute the screen alone, and build only its own tables and figure."""
    from cotdyn.pipeline import products

    run = for_screen(open_run(experiment, options))
    if all(dataset.is_open for dataset in prepare(run).plan.manifest.datasets):
        raise CotdynError(f"screen needs options, and {run.name} has none. Use `cotdyn run`.")
    outcome = update(run, [Stage.CONTROLS])
    stamp = Stamp.of(options, run.name)
    tables = products.screen(outcome.joined, stamp)
    return Built(run.folder, stamp, error=outcome.error), tables


def _build_shipped(goal: Goal, run: Run) -> Built:
    joined = stored_traces(run)
    error = second_opinion.judged(run, joined).error if run.options.judge else ""
    name = bundle.place(joined.manifest, run.options.out)
    return _build_unpacked(goal, name, run.options)._replace(error=error)


def _build_unpacked(goal: Goal, name: str, options: Options) -> Built:
    """Build from the bundle whose manifest is in the run folder of that name."""
    stamp = Stamp.of(options, name)
    manifest = manifests.read(stamp.folder)
    request = digest(own_code(), manifest.records, bundles.supply_questions(manifest, options))
    if not stamp.is_fresh(request, manifest, goal.products):
        from cotdyn.pipeline import products

        products.build(Joined.of_folder(stamp.folder), stamp, goal.products, request)
    return Built(stamp.folder, stamp, goal.products)


def _users_bundle(run: Run) -> Manifest | None:
    """Return the manifest of a bundle in the run's folder, if the run has computed no trace."""
    manifest = run.manifest_in_folder
    if manifest is None or not manifest.from_bundle or shipped.is_shipped(manifest):
        return None
    return None if run.has_records(Trace) else manifest


def _check_bundle_options(options: Options) -> None:
    flags = [flag_of(name) for name in options.given(Role.OVERRIDES, Role.SELECTS)]
    if options.dtype:
        flags.append("--dtype")
    if flags:
        raise CotdynError(
            f"A bundle is rebuilt whole, as it was run. Leave out {' and '.join(flags)}."
        )


def _check_style(options: Options) -> None:
    """Name a mistyped style now, and not after hours of work."""
    if options.style:
        from cotdyn.report.style import styled

        with styled(options.style):
            pass
