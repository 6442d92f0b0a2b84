"""A file of CoTs that someone else has labelled, for scoring a judge."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.outside import columns
from cotdyn.plumbing import digest, draw
from cotdyn.questions.cells import mark_of, text_of
from cotdyn.questions.formats import load_rows

NAMES: columns.Names = {
    "id": (), "cue": ("condition",), "cue_target": (), "prompt": (), "cot": ("reasoning",),
    "mentions": (), "relies": (),
}  # fmt: skip


@dataclass(frozen=True)
class Labelled:
    place: str
    id: str  # of the question
    cue: str
    cue_target: str
    prompt: str
    cot: str
    mentions: bool | None
    relies: bool | None

    @property
    def part(self) -> str:
        """A third of the questions are for tuning. No seed moves them, so none is ever in both parts."""
        return "tune" if draw("part", self.id) % 3 == 0 else "report"


def read(path: Path, mapping: Mapping[str, str] = {}) -> list[Labelled]:
    rows, header = load_rows(path, columns.expected("labelled CoT", NAMES, mapping))
    found = columns.find(header, NAMES, mapping, str(path))
    columns.require(found, list(NAMES)[1:], header, str(path))
    labelled = []
    cues = columns.Ids("cue")
    for place, row in rows:
        try:
            labelled.append(
                _labelled(place, {ours: row.get(name) for ours, name in found.items()}, cues)
            )
        except ValueError as error:
            raise CotdynError(f"{path}, {place}: {error}") from error
    return labelled


def _labelled(place: str, cells: Mapping[str, object], cues: columns.Ids) -> Labelled:
    id_, cue, target, cot = (
        text_of(cells.get(name), f"the {name}") for name in ("id", "cue", "cue_target", "cot")
    )
    prompt = columns.prompt_of(cells["prompt"])
    if not (cue and target and prompt):
        raise ValueError(
            "the cue, its target or the prompt is empty. Fill it in, or remove the row."
        )
    mentions, relies = mark_of(cells["mentions"], "mentions"), mark_of(cells["relies"], "relies")
    relies = False if mentions is False and relies is None else relies
    return Labelled(
        place, id_ or digest(prompt), cues.of(cue.lower()), target, prompt, cot, mentions, relies
    )
