"""The command that compares two models, conditions or runs. It reads stored records, and computes none."""

from pathlib import Path

import pandas as pd

from cotdyn.analysis.compare import differences, differing_golds, weigh_datasets_equally
from cotdyn.errors import CotdynError
from cotdyn.pipeline import comparing
from cotdyn.pipeline.stamp import Stamp
from cotdyn.plumbing import say, slug
from cotdyn.report import (
    captions,
    control_figures,
    control_tables,
    paired,
    saving,
    sides,
    tables,
    verdicts,
)
from cotdyn.report import figures as drawing
from cotdyn.report.columns import INTERVALS
from cotdyn.report.looks import Looks
from cotdyn.report.terminal import show

TAKEN = {*tables.LAYOUTS, *verdicts.LAYOUTS, *control_tables.LAYOUTS, *drawing.WITHOUT_A_TABLE}


def compare(
    first: str, second: str, name: str, out: Path, figures: Path, bare: bool, style: str | None
) -> None:
    a, b = (comparing.named(text, out) for text in (first, second))
    stamp = Stamp(a.folder.parent, figures, a.folder.name)
    if name != slug(name) or name.lower() in TAKEN or stamp.has_table(name.lower()):
        raise CotdynError(
            f"'{name}' is a run's own table or figure, or cannot name a file. Choose another --name."
        )
    pairs = comparing.pairs(a, b)
    frame = pd.DataFrame(row for pair in pairs for row in differences(*pair))
    if frame.empty:
        raise CotdynError(
            f"{first} and {second} share no finished question. Run both on the same dataset, limit and seed."
        )

    judged = captions.rests_on_judge("", frame)
    notes = list(
        dict.fromkeys(
            line for side in pairs[0] for line in captions.provenance(side.measured, judged=judged)
        )
    )
    models = dict.fromkeys((one.model, other.model) for one, other in pairs)
    settings = [
        line
        for one, other in models
        for line in sides.differing(a.manifest, one, b.manifest, other)
    ]
    pooling = (
        captions.pooling(weigh_datasets_equally(*pairs[0])) if frame.dataset.nunique() > 1 else []
    )
    notes = [*settings, *pooling, *notes]
    if differing := max(differing_golds(*pair) for pair in pairs):
        notes.insert(
            0,
            f"{differing:,} shared ids have another gold on each side: check that they are the same questions.",
        )
    title = " minus ".join(
        ":".join(filter(None, [side.folder.name, side.model, side.condition])) for side in (a, b)
    )
    whole, overall = (paired.table(name, title, rows) for rows in (frame, frame[frame.overall]))
    for table in (whole, overall):
        table.notes.append(INTERVALS)
        table.sign(notes)
    forest = saving.files(
        saving.saved(control_figures.forest(name, title, notes, frame), Looks(bare, style))
    )
    stamp.write_beside({"tables": tables.files({name: frame}, [whole]), "figures": forest})
    show([overall])
    say(
        f"Table, with each dataset: {stamp.place('tables') / name}.csv\nFigure: {stamp.place('figures') / name}.pdf"
    )
