"""The records that ship with an experiment, and when they stand in for computing it."""

from pathlib import Path

from cotdyn.config import reading
from cotdyn.config.declaring import Role
from cotdyn.config.experiment import Experiment
from cotdyn.config.narrowing import narrow
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.plumbing import SHIPPED
from cotdyn.records import Manifest
from cotdyn.store import manifests

FOLDER = SHIPPED / "records"


def records_of(name: str | None) -> Path | None:
    """Return the experiment's bundle. A user's file has none, whatever its name."""
    path = FOLDER / f"{name}.zip"
    if name in reading.shipped() and path.is_file():
        return path
    return None


def check_fresh(name: str | None, options: Options) -> None:
    """Refuse --fresh for an experiment that has no shipped records to set aside."""
    if options.fresh and not records_of(name):
        raise CotdynError(
            "--fresh is for an experiment whose records ship, such as study. "
            "To compute another run again, give a new --out."
        )


def is_shipped(unpacked: Manifest) -> bool:
    """Return whether a bundle is a shipped one. Those all name their questions by id."""
    return bool(unpacked.by_id and records_of(unpacked.name))


def stand_in(name: str, experiment: Experiment, options: Options) -> bool:
    """Return whether to use the shipped records.

    They are not used if the options ask for other traces, nor once computing the experiment has
    begun in this folder.
    """
    if options.fresh or options.controls is not None or options.given(Role.OVERRIDES, Role.ENGINE):
        return False
    last = manifests.find(options.out / name)
    if last is None or last.from_bundle or last.screened_only:
        return True
    same_narrowing = last.narrowed in ([], narrow(experiment, options).words)
    skips = {dataset.id: dataset.skip for dataset in experiment.datasets}
    same_skips = all(skips.get(dataset.id) == dataset.skip for dataset in last.datasets)
    return not (last.seed == experiment.seed and same_narrowing and same_skips)
