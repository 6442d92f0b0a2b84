"""The commands that end in tables, figures or the report."""

from cotdyn.config.options import Options
from cotdyn.pipeline import building
from cotdyn.plumbing import say
from cotdyn.report.terminal import show

# The tables that these commands print. `run` and `tables` print those that are declared so.
PRINTED = {
    "figures": (),
    "report": (),
    "verify": ("verdict",),
    "audit": ("audit", "readout_shift"),
}
EVIDENCE = ("verdict", "claims", "published_summary", "published")


def build(command: str, experiment: str | None, options: Options) -> None:
    built = building.build(building.GOALS[command], experiment, options)
    names = EVIDENCE if options.full else PRINTED.get(command)
    print_built(built, names)


def print_built(built: building.Built, names: tuple[str, ...] | None = None) -> None:
    """Print the named tables, or else the usual ones. Then say where the files are."""
    if built.stamp and names != ():
        tables = {table.name: table for table in built.stamp.tables()}
        if names is None:
            show([table for table in tables.values() if table.printed])
        else:
            show([tables[name] for name in names if name in tables])
        if built.against_shipped:
            show(list(built.against_shipped))
    built.announce()
    built.check()


def screen(experiment: str | None, options: Options) -> None:
    built, tables = building.screen(experiment, options)
    show(tables)
    if built.stamp:
        say(f"Tables: {built.stamp.place('tables')}")
        say(f"Figure: {built.stamp.place('figures') / 'screen.pdf'}")
    built.check()
