"""The command that compares two models, cues or runs. It reads records, and computes none."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from cotdyn.analysis import captions, paired, sides
from cotdyn.analysis.compare import (
    Side,
    differences,
    differing_golds,
    rests_on_judge,
    weigh_datasets_equally,
)
from cotdyn.analysis.figures import Forest
from cotdyn.config.options import Options
from cotdyn.errors import CotdynError
from cotdyn.layout.columns import INTERVALS
from cotdyn.pipeline import comparing
from cotdyn.pipeline.stamp import Stamp
from cotdyn.plumbing import say, slug
from cotdyn.report import dots, saving, tables
from cotdyn.report.canvas import Drawn
from cotdyn.report.figures import reserved_names
from cotdyn.report.terminal import show


def compare(first: str, second: str, options: Options) -> None:
    side_a = comparing.named(first, options.out)
    side_b = comparing.named(second, options.out)
    name = "compare" if options.name is None else options.name
    if name != slug(name) or name.lower().removesuffix(".tabular") in reserved_names():
        raise CotdynError(
            f"'{name}' is a run's own table or figure, or cannot name a file. "
            "Choose another --name."
        )
    pairs = comparing.pairs(side_a, side_b)
    frame = pd.DataFrame(row for pair in pairs for row in differences(*pair))
    if frame.empty:
        raise CotdynError(
            f"{first} and {second} share no finished question. "
            "Run both on the same dataset, limit and seed."
        )

    notes = _notes(pairs, frame)
    forest = Forest(side_a.title, side_b.title)
    layout = paired.layout_titled(forest.title)
    whole = layout(name, frame).with_notes([INTERVALS], notes)
    overall = layout(name, frame[frame.overall]).with_notes([INTERVALS], notes)

    def drawn() -> Iterator[tuple[str, Drawn]]:
        yield name, dots.forest(forest, notes, frame)

    stamp = Stamp.of(replace(options, out=side_a.folder.parent), side_a.folder.name)
    figure_files = saving.files(saving.saved(drawn(), stamp.looks))
    stamp.write_beside({"tables": tables.files({name: frame}, [whole]), "figures": figure_files})
    show([overall])
    say(f"Table, with each dataset: {stamp.place('tables') / name}.csv")
    say(f"Figure: {stamp.place('figures') / name}.pdf")


def _notes(pairs: list[tuple[Side, Side]], frame: pd.DataFrame) -> list[str]:
    """Say how the sides differ, how datasets are pooled, and what made each side."""
    side_a, side_b = pairs[0]
    notes = []
    other_golds = max(differing_golds(*pair) for pair in pairs)
    if other_golds:
        notes.append(
            f"{other_golds:,} shared ids have another gold on each side: "
            "check that they are the same questions."
        )
    for model_a, model_b in dict.fromkeys((a.model, b.model) for a, b in pairs):
        notes.extend(
            sides.differing(side_a.measured.manifest, model_a, side_b.measured.manifest, model_b)
        )
    if frame.dataset.nunique() > 1:
        notes.extend(captions.pooling(weigh_datasets_equally(side_a, side_b)))

    provenance = []
    for side in (side_a, side_b):
        provenance.extend(captions.provenance(side.measured, judged=rests_on_judge(frame)))
    return [*notes, *dict.fromkeys(provenance)]
