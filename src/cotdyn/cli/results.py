"""The commands that end in tables, figures or the report."""

from collections.abc import Sequence

from cotdyn.config.options import Options
from cotdyn.errors import CotdynError, unknown
from cotdyn.layout.text_table import TextTable, note_on_blanks
from cotdyn.pipeline import building
from cotdyn.plumbing import say
from cotdyn.report.terminal import show, show_list

ALL = "all"
AUDIT = ("audit", "readout_shift")
# `verify --full` prints these, and `tables` does so only by name.
EVIDENCE = ("verdict", "published_parts", "claims", "published")


def build(command: str, experiment: str | None, options: Options) -> None:
    print_built(command, building.build(building.GOALS[command], experiment, options), options)


def print_built(command: str, built: building.Built, options: Options) -> None:
    """Print what the command shows of its results. Then say where the files are."""
    if built.stamp and command not in ("figures", "report"):
        tables = {table.name: table for table in built.stamp.tables()}
        if command == "run":
            show_list(tables["findings"], ["`cotdyn tables`, with these options, prints tables."])
        elif command == "tables":
            _print_tables(tables, options.show)
        elif command == "audit":
            show([tables[name] for name in AUDIT if name in tables])
        else:
            show([tables[name] for name in EVIDENCE] if options.full else [tables["verdict"]])
        if built.against_shipped:
            show(list(built.against_shipped))
    built.announce()
    built.check()


def _print_tables(tables: dict[str, TextTable], names: Sequence[str] | None) -> None:
    """Print the named tables, or else the paper's and any health flags."""
    known = {name: table for name, table in tables.items() if table.has_files}
    if names and ALL not in names:
        for name in names:
            if name not in known:
                error = unknown("table of this run named", name, known)
                raise CotdynError(f"{error} Others need --controls, --monitorability or --audit.")
        show([known[name] for name in dict.fromkeys(names)])
        return

    with_content = [table for table in known.values() if not table.is_blank]
    blanks = note_on_blanks(known.values())
    if names:
        show([table for table in with_content if table.name not in EVIDENCE], blanks)
        return
    chosen = [table for table in with_content if table.of_the_paper or table.name == "health"]
    chosen.sort(key=lambda table: not table.of_the_paper)
    others = [table.name for table in with_content if table not in chosen]
    others = [name for name in others if name not in EVIDENCE]
    notes = [*blanks, f"--show NAME,… (Make: SHOW) prints others: {', '.join(others)}."]
    # With no table to carry them, the remarks on the run must still say why there is none.
    show(chosen, notes if chosen else [*known["coverage"].provenance, *notes])


def screen(experiment: str | None, options: Options) -> None:
    built, tables = building.screen(experiment, options)
    show(tables)
    if built.stamp:
        say(f"Tables: {built.stamp.place('tables')}")
        say(f"Figure: {built.stamp.place('figures') / 'screen.pdf'}")
    built.check()
