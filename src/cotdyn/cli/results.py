"""The commands that end in tables, figures or a report."""

from collections.abc import Collection
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.pipeline.run import Options, Run
from cotdyn.pipeline.stamp import PRODUCTS, Stamp
from cotdyn.plumbing.progress import say, warn
from cotdyn.records.manifest import Manifest
from cotdyn.report.table import show

MAIN = ("accuracy", "answer_change", "entropy", "faithfulness", "health")
# Per command: what it builds, and the tables that it prints.
COMMANDS: dict[str, tuple[Collection[str], Collection[str]]] = {
    "run": (PRODUCTS, MAIN),
    "tables": (["tables"], MAIN),
    "figures": (["figures"], []),
    "report": (PRODUCTS, []),
    "verify": (["tables", "figures"], ["published", "published_summary", "claims"]),
    "audit": (["tables", "figures"], ["audit"]),
}


def from_run(command: str, run: Run, compute: bool) -> None:
    """`run` insists on every cell. The other commands compute what this machine can, and mark the rest missing."""
    wanted = COMMANDS[command][0]
    stamp, request = Stamp(run.options.out, run.options.figures, run.name, run.released), run.fingerprint()
    if run.previous and stamp.fresh(request, run.previous, wanted):
        say(f"{run.name} is up to date.")
        return _print(command, stamp)
    if run.bundled and command != "run" and not run.has_traces():
        say(f"Using the bundle that was unpacked in {run.options.out / run.bundled.records}.")
        return _from_manifest(command, run.bundled, run.name, run.options)

    from cotdyn.pipeline import products
    from cotdyn.pipeline import update as pipeline

    plan, failed = pipeline.update(run, pipeline.ALL_KINDS if compute else (), insist=command == "run")
    missing = products.build(plan.manifest, stamp, wanted, run.released, request)
    _print(command, stamp)
    raise_for(failed)
    if missing and command == "run":
        raise CotdynError(
            f"{missing:,} traces are missing, and marked so. `cotdyn status` shows where; run again to add them."
        )
    return None


def from_bundle(command: str, path: Path, options: Options) -> None:
    from cotdyn.store import bundle

    _from_manifest(command, *bundle.unpack(path, options.out), options)


def to_bundle(run: Run, path: Path) -> None:
    from cotdyn.pipeline import update as pipeline
    from cotdyn.store import bundle
    from cotdyn.store import join as records

    plan = pipeline.read_plan(run)
    manifest, last = plan.manifest, run.previous
    frame = records.collect(manifest, run.store, plan.rows)
    probed, unjudged = frame.logprobs.notna().sum(), (frame.switched & frame.verbalised.isna()).sum()
    missing = sum(data.questions for _, data, _ in manifest.cells()) - probed
    if (missing or unjudged) and last and (last.seed, last.judge.scope) != (manifest.seed, manifest.judge.scope):
        raise CotdynError(
            f"{run.name} last ran with seed {last.seed} and the judge {last.judge.name}, and these settings lack "
            "records. Give the --seed and --judge that the run had."
        )
    if not probed:
        raise CotdynError(f"{run.options.out} holds no probed traces of {run.name}. Run it first, or check --out.")
    if missing or unjudged:
        warn(f"The run is incomplete: {missing:,} traces are missing, and {unjudged:,} are unjudged.")
    plan.store(run)
    bundle.write(manifest, run.store, path)
    say(f"Bundle of {probed:,} traces: {path}")


def raise_for(failed: list[str]) -> None:
    if failed:
        raise CotdynError(
            f"Failed, as explained above: {', '.join(failed)}. All other work is stored; run again to go on."
        )


def _from_manifest(command: str, manifest: Manifest, folder: str, options: Options) -> None:
    from cotdyn.pipeline import products

    for name in ("models", "datasets", "limit", "seed", "judge"):
        if getattr(options, name) is not None:
            raise CotdynError(f"A bundle is rebuilt whole, as it was run. Leave out --{name}.")
    released = options.readout == "released"
    stamp = Stamp(options.out, options.figures, folder, released)
    products.build(manifest, stamp, COMMANDS[command][0], released, None)
    _print(command, stamp)


def _print(command: str, stamp: Stamp) -> None:
    wanted, names = COMMANDS[command]
    if names:
        tables = {table.name: table for table in stamp.tables()}
        show([tables[name] for name in names])
    for product in wanted:
        say(f"{product.capitalize()}: {stamp.place(product) / ('report.html' * (product == 'report'))}")
