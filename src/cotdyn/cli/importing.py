"""The command that makes a run of other people's traces."""

from pathlib import Path

from cotdyn.cli.results import print_built
from cotdyn.config.options import Options
from cotdyn.pipeline import building, importing


def import_traces(file: Path, options: Options) -> None:
    run = importing.import_file(file, options)
    print_built("run", building.build_run(building.GOALS["run"], run), options)
