"""The layouts of other tools' files, which are recognised by their first row."""

from pathlib import Path

from cotdyn.outside.layouts.helm import Helm
from cotdyn.outside.layouts.lm_eval import LmEval
from cotdyn.outside.layouts.openai_batch import OpenAIBatch
from cotdyn.outside.layouts.protocol import Layout
from cotdyn.questions.formats.table import Row

LAYOUTS: tuple[type[Layout], ...] = (LmEval, Helm, OpenAIBatch)


def recognise(first: Row, path: Path) -> Layout | None:
    for layout in LAYOUTS:
        if layout.keys <= first.cells.keys():
            return layout(path)
    return None
