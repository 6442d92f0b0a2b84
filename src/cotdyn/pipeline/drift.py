"""Set a finished run against the records that ship with its experiment."""

import tempfile
from pathlib import Path

from cotdyn.analysis import drift
from cotdyn.pipeline.products import analyse
from cotdyn.pipeline.stamp import Stamp
from cotdyn.report import captions, tables
from cotdyn.report.drift import LAYOUTS, PARTIAL
from cotdyn.report.text_table import TextTable
from cotdyn.store import bundle
from cotdyn.store.join import Joined


def against(records: Path, stamp: Stamp) -> list[TextTable]:
    """Writes the tables beside the run's own, and returns them."""
    new = Joined.of_folder(stamp.folder)
    ours = analyse(new)
    with tempfile.TemporaryDirectory() as temporary:
        old = Joined.of_folder(Path(temporary) / bundle.unpack(records, Path(temporary)))
        frames = {"shipped_traces": drift.traces(new.rows, old.rows)}
        if whole := new.manifest.plan == old.manifest.plan:
            frames["shipped_numbers"] = drift.numbers(ours.frames, analyse(old).frames)
    made = [LAYOUTS[name](name, frame) for name, frame in frames.items()]
    for table in made:
        table.notes.extend([] if whole else [PARTIAL])
        table.sign(captions.provenance(ours.measured))
    stamp.write_beside({"tables": tables.files(frames, made)})
    return made
