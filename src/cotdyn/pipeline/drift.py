"""Set a finished run against the records that ship with its experiment."""

import tempfile
from pathlib import Path

import pandas as pd

from cotdyn.analysis import captions, drift
from cotdyn.analysis.table import Place
from cotdyn.layout.text_table import TextTable
from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.products import analyse
from cotdyn.pipeline.stamp import Stamp
from cotdyn.report import tables
from cotdyn.report.results import Results
from cotdyn.store import bundle


def against(records: Path, stamp: Stamp) -> list[TextTable]:
    """Write the comparison's tables beside the run's own, and return them."""
    new = Frames.of_folder(stamp.folder)
    new_results = analyse(new)
    notes = []
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        old = Frames.of_folder(out / bundle.unpack(records, out))
        frames = {drift.TRACES_NAME: drift.traces(new.rows, old.rows)}
        if new.manifest.plan == old.manifest.plan:
            old_measures = _measures(analyse(old))
            frames[drift.NUMBERS_NAME] = drift.numbers(_measures(new_results), old_measures)
        else:
            notes.append(drift.PARTIAL)

    provenance = captions.provenance(new_results.measured)
    texts = []
    for name, frame in frames.items():
        texts.append(drift.LAYOUTS[name](name, frame).with_notes(notes, provenance))
    stamp.write_beside({"tables": tables.files(frames, texts)})
    return texts


def _measures(results: Results) -> dict[str, pd.DataFrame]:
    """Return a run's frames, without those that only set the others against the paper."""
    return {
        computed.table.name: computed.frame
        for computed in results.tables
        if computed.table.place is not Place.AGAINST_THE_PAPER
    }
