"""Records that ship with an experiment, and when they stand in for computing it."""

from pathlib import Path

from cotdyn.config.experiment import Experiment, shipped
from cotdyn.config.options import CHOOSING, MAKING, Options
from cotdyn.plumbing import SHIPPED
from cotdyn.records import OWN_RECORDS, Manifest
from cotdyn.store import manifests

FOLDER = SHIPPED / "records"


def records_of(name: str | None) -> Path | None:
    """Their bundle. A user's file is never a shipped experiment, whatever its name."""
    return path if name in shipped() and (path := FOLDER / f"{name}.zip").is_file() else None


def is_one(unpacked: Manifest) -> bool:
    """Whether a bundle is one of these, and not the user's. They all name their questions by id."""
    return bool(unpacked.by_id and records_of(unpacked.name))


def stand_in(name: str, experiment: Experiment, options: Options) -> bool:
    """Not if the options ask for other records, nor once the whole experiment has been begun in this folder."""
    if options.fresh or options.given([*CHOOSING, *MAKING]):
        return False
    last = manifests.find(options.out / name)
    own = last and last.records == OWN_RECORDS and not last.screened_only
    return not (last and own and not last.narrowed and last.seed == experiment.seed)
