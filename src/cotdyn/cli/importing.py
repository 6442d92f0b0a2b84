"""The command that makes a run of other people's traces."""

from pathlib import Path
from typing import Any

from cotdyn.cli.results import COMMANDS, build_run
from cotdyn.cli.values import columns_of, outside_of
from cotdyn.config import imported
from cotdyn.config.experiment import choose_judge
from cotdyn.config.options import Options
from cotdyn.outside import traces
from cotdyn.pipeline import importing
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import say, slug


def import_traces(file: Path, name: str | None, out: Path, figures: Path, **values: Any) -> None:
    name = name or slug(file.stem)
    earlier = importing.earlier_import(name, out)
    settings = outside_of(values["settings"], values, earlier and earlier.settings())
    if values["judge"]:
        settings = settings.model_copy(
            update={"judge": choose_judge(settings.judge, values["judge"])}
        )
    columns = columns_of([*values["columns"], *values["more_columns"]])
    read = traces.read(file, columns, values["answer_base"], values["option_separator"])
    described = importing.store_traces(name, file, read, settings, earlier, out)
    del read  # as large as the file
    run = Run(
        name,
        described,
        Options(out=out, figures=figures, bare=values["bare"], style=values["style"]),
    )
    run.store.facts.save()
    imported.write(described, run.folder)
    for model, origin in described.origins.items():
        say(f"{model}: {origin}.")
    build_run(run, COMMANDS["run"])
