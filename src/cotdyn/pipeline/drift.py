"""Set a finished run against the records that ship with its experiment."""

import tempfile
from pathlib import Path

import pandas as pd

from cotdyn.analysis import captions, drift
from cotdyn.analysis.table import Place
from cotdyn.layout.text_table import TextTable
from cotdyn.pipeline.products import analyse
from cotdyn.pipeline.stamp import Stamp
from cotdyn.report import tables
from cotdyn.report.results import Results
from cotdyn.store import bundle
from cotdyn.store.join import Joined


def against(records: Path, stamp: Stamp) -> list[TextTable]:
    """Writes the tables beside the run's own, and returns them."""
    new = Joined.of_folder(stamp.folder)
    ours = analyse(new)
    with tempfile.TemporaryDirectory() as temporary:
        old = Joined.of_folder(Path(temporary) / bundle.unpack(records, Path(temporary)))
        frames = {drift.TRACES_NAME: drift.traces(new.rows, old.rows)}
        if whole := new.manifest.plan == old.manifest.plan:
            frames[drift.NUMBERS_NAME] = drift.numbers(_measures(ours), _measures(analyse(old)))
    notes = [] if whole else [drift.PARTIAL]
    provenance = captions.provenance(ours.measured)
    made = [
        drift.LAYOUTS[name](name, frame).with_notes(notes, provenance)
        for name, frame in frames.items()
    ]
    stamp.write_beside({"tables": tables.files(frames, made)})
    return made


def _measures(results: Results) -> dict[str, pd.DataFrame]:
    """Return a run's frames, without those that only set the others against the paper."""
    return {
        computed.table.name: computed.frame
        for computed in results.tables
        if computed.table.place is not Place.AGAINST_THE_PAPER
    }
