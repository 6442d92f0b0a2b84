"""Records that ship with an experiment, and when they stand in for computing it."""

from pathlib import Path

from cotdyn.config.experiment import Experiment, shipped
from cotdyn.config.options import CHOOSING, MAKING, Options, narrow
from cotdyn.plumbing import SHIPPED
from cotdyn.records import OWN_RECORDS, Manifest
from cotdyn.store import manifests

FOLDER = SHIPPED / "records"
ALSO_OF_SHIPPED = (
    "models",
    "datasets",
    "judge",
)  # these choose among their traces, or judge them again


def records_of(name: str | None) -> Path | None:
    """Their bundle. A user's file is never a shipped experiment, whatever its name."""
    return path if name in shipped() and (path := FOLDER / f"{name}.zip").is_file() else None


def is_one(unpacked: Manifest) -> bool:
    """Whether a bundle is one of these, and not the user's. They all name their questions by id."""
    return bool(unpacked.by_id and records_of(unpacked.name))


def stand_in(name: str, experiment: Experiment, options: Options) -> bool:
    """Not if the options ask for other traces, nor once these have been begun in this folder."""
    other_traces = [option for option in (*CHOOSING, *MAKING) if option not in ALSO_OF_SHIPPED]
    if options.fresh or options.given(other_traces):
        return False
    last = manifests.find(options.out / name)
    if not last or last.records != OWN_RECORDS or last.screened_only:
        return True
    return last.seed != experiment.seed or last.narrowed not in ([], narrow(experiment, options)[1])
