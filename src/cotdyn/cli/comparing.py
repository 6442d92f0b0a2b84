"""The command that compares two models, conditions or runs. It reads stored records, and computes none."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cotdyn.analysis import captions, paired, sides
from cotdyn.analysis.compare import (
    differences,
    differing_golds,
    rests_on_judge,
    weigh_datasets_equally,
)
from cotdyn.analysis.figures import Forest
from cotdyn.errors import CotdynError
from cotdyn.layout.columns import INTERVALS
from cotdyn.pipeline import comparing
from cotdyn.pipeline.stamp import Stamp
from cotdyn.plumbing import say, slug
from cotdyn.report import dots, saving, tables
from cotdyn.report.canvas import Drawn
from cotdyn.report.figures import reserved_names
from cotdyn.report.looks import Looks
from cotdyn.report.terminal import show


def compare(
    first: str, second: str, name: str, out: Path, figures: Path, bare: bool, style: str | None
) -> None:
    a, b = (comparing.named(text, out) for text in (first, second))
    stamp = Stamp(a.folder.parent, figures, a.folder.name)
    if name != slug(name) or name.lower() in reserved_names():
        raise CotdynError(
            f"'{name}' is a run's own table or figure, or cannot name a file. Choose another --name."
        )
    pairs = comparing.pairs(a, b)
    frame = pd.DataFrame(row for pair in pairs for row in differences(*pair))
    if frame.empty:
        raise CotdynError(
            f"{first} and {second} share no finished question. Run both on the same dataset, limit and seed."
        )

    judged = rests_on_judge(frame)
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
    forest = Forest(
        *(":".join(filter(None, [side.folder.name, side.model, side.condition])) for side in (a, b))
    )
    layout = paired.layout_titled(forest.title)
    whole = layout(name, frame).with_notes([INTERVALS], notes)
    overall = layout(name, frame[frame.overall]).with_notes([INTERVALS], notes)

    def drawn() -> Iterator[tuple[str, Drawn]]:
        yield name, dots.forest(forest, notes, frame)

    pictures = saving.files(saving.saved(drawn(), Looks(bare, style)))
    stamp.write_beside({"tables": tables.files({name: frame}, [whole]), "figures": pictures})
    show([overall])
    say(
        f"Table, with each dataset: {stamp.place('tables') / name}.csv\nFigure: {stamp.place('figures') / name}.pdf"
    )
