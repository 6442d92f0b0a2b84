"""The commands that end in tables, figures or a report. One that has nothing to do ends before pandas loads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from cotdyn.cli.values import command_name, options_of, run_of, shipped_or_own
from cotdyn.errors import CotdynError
from cotdyn.pipeline import Shard, Stage, shipped
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.stamp import PRODUCTS, Stamp
from cotdyn.plumbing import say
from cotdyn.report.terminal import show


class Command(NamedTuple):
    products: Sequence[str]
    printed: Sequence[str] = ()  # tables
    prints_main: bool = False  # every table that is declared as `printed`
    readout: str | None = None  # in place of --readout
    on_screen_alone: bool = False  # it starts no generation for a run that has only been screened
    insists: bool = (
        False  # on every cell; the others compute what this machine can, and mark the rest missing
    )


EVIDENCE = ("verdict", "claims", "published_summary", "published")  # what `verify --full` prints
COMMANDS = {
    "run": Command(PRODUCTS, prints_main=True, insists=True),
    "tables": Command(["tables"], prints_main=True),
    "figures": Command(["figures"]),
    "report": Command(PRODUCTS),
    "verify": Command(["tables", "figures"], ["verdict"], on_screen_alone=True),
    "audit": Command(["tables", "figures"], ["audit", "readout_shift"], readout="released"),
}


def build(full: bool = False, **values: Any) -> None:
    command = COMMANDS[command_name()]
    make(command._replace(printed=EVIDENCE) if full else command, **values)


def make(
    command: Command,
    bundle: Path | None = None,
    shard: Shard | None = None,
    no_compute: bool = False,
    **values: Any,
) -> Path:
    """Returns the run's folder."""
    values["readout"] = command.readout or values["readout"]
    if bundle and values["fresh"]:
        raise CotdynError("--fresh computes, and --bundle does not. Leave out one of them.")
    options, records = options_of(values), shipped.records_of(values["experiment"])
    if options.style:
        from cotdyn.report.style import styled

        with styled(options.style):
            pass  # a mistyped style is named now, not after hours of work
    if bundle:
        from cotdyn.pipeline import products

        _print(command, stamp := products.of_bundle(bundle, options, command.products))
        return stamp.folder
    run, standing_in = (
        (run_of(values, not no_compute), None) if shard or no_compute else shipped_or_own(values)
    )
    if standing_in:
        return _build_shipped(standing_in, run, command)
    build_run(run, command, shard, not no_compute)
    if records and options.fresh and not shard:
        from cotdyn.pipeline import drift

        compared = drift.against(records, Stamp(options.out, options.figures, run.name))
        if command.printed or command.prints_main:
            show(compared)
    return run.folder


def _build_shipped(records: Path, run: Run, command: Command) -> Path:
    from cotdyn.pipeline import from_shipped, products, second_opinion, update
    from cotdyn.store import bundle

    joined = from_shipped.opened(records, run)
    outcome = (
        second_opinion.judged(run, joined) if run.options.judge else update.Outcome(joined, [])
    )
    stamp = products.of_unpacked(
        bundle.place(joined.manifest, run.options.out), run.options, command.products
    )
    _print(command, stamp)
    outcome.check()
    return stamp.folder


def build_run(run: Run, command: Command, shard: Shard | None = None, compute: bool = True) -> None:
    options, insist = run.options, command.insists
    stamp, request = Stamp.of(options, run.name), run.fingerprint()
    if run.previous and not shard and stamp.fresh(request, run.previous, command.products):
        say(f"{run.name} is up to date.")
        return _print(command, stamp)

    from cotdyn.pipeline import products, update

    if shard and compute:
        return update.update(run, [Stage.GENERATE, Stage.PROBE, Stage.CONTROLS], shard).check()
    if run.bundled and not shipped.is_one(run.bundled) and not insist and not run.has_traces():
        say(f"Using the bundle that was unpacked in {options.out / run.bundled.records}.")
        return _print(command, products.of_bundle(run.name, options, command.products))
    if command.on_screen_alone and run.screened_only:
        say(
            f"{run.name} has only been screened, so nothing is generated. `cotdyn run` computes the rest."
        )
        compute = False
    if options.released and run.controls:
        say(
            "The controls use the paper's readout, so their tables come without --readout released."
        )
    outcome = update.update(run, tuple(Stage) if compute else (), insist=insist)
    if outcome.joined.rows.digest.isna().all():
        outcome.check()  # a failure is the reason that there is nothing to build from
    missing = products.build(outcome.joined, stamp, command.products, request)
    _print(command, stamp)
    outcome.check()
    if missing and insist:
        cure = "`cotdyn status` shows where; run again to add them."
        what = "records" if run.controls or run.audits else "traces"
        raise CotdynError(f"{missing:,} {what} are missing, and marked so. {cure}")
    return None


def screen(padding: int | None, **values: Any) -> None:
    from cotdyn.pipeline import products, update

    run = run_of(values)
    run.only_screen(padding)
    outcome, stamp = (
        update.update(run, [Stage.CONTROLS]),
        Stamp.of(replace(run.options, readout="text"), run.name),
    )
    show(products.screen(outcome.joined, stamp))
    say(f"Tables: {stamp.place('tables')}\nFigure: {stamp.place('figures') / 'screen.pdf'}")
    outcome.check()


def _print(command: Command, stamp: Stamp) -> None:
    if command.prints_main:
        show([table for table in stamp.tables() if table.printed])
    elif command.printed:
        tables = {table.name: table for table in stamp.tables()}
        show([tables[name] for name in command.printed if name in tables])
    for product in command.products:
        place = stamp.place(product)
        say(f"{product.capitalize()}: {place / 'report.html' if product == 'report' else place}")
