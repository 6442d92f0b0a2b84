"""Join the controls' edits with their records."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from cotdyn.plumbing import digest
from cotdyn.records import (
    ControlInfo,
    EditProbe,
    Manifest,
    ModelRecord,
    PaddedProbe,
    Probe,
    Reading,
    Scope,
    Trace,
)
from cotdyn.store import edits
from cotdyn.store.edits import Edit

if TYPE_CHECKING:
    from cotdyn.store.join import Joined

Planner = Callable[[Manifest, ControlInfo, pd.DataFrame], Iterable[Edit]]
OF_THE_ROW = ["model", "dataset", "condition", "question_id", "labels", "gold"]


class Controlled:
    """Each frame has a row per edit: the fields of `Edit`, `control`, OF_THE_ROW, its record's columns, and `done`."""

    def __init__(self, joined: "Joined") -> None:
        self._joined, self._manifest = joined, joined.manifest

    @cached_property
    def probes(self) -> pd.DataFrame:
        return self._with(EditProbe, self._planned(edits.probes))

    @cached_property
    def padded(self) -> pd.DataFrame:
        """A row that turns out to be read on padding gets a second edit, whose pad tokens see the whole row."""
        planned = self._planned(edits.padded)
        first = self._with(PaddedProbe, planned)
        controls = [control.id for control in self._manifest.controls if control.both_rules]
        read = first[first.done & first.control.isin(controls)]
        landed = planned.loc[[index for index, both in read.on_padding.items() if any(both)]]
        if landed.empty:
            return first
        again = landed.assign(key=[digest(key, "sees all") for key in landed.key], sees_all=True)
        return pd.concat([first, self._with(PaddedProbe, again)], ignore_index=True)

    @cached_property
    def chosen_steps(self) -> pd.DataFrame:
        return self._planned(edits.chosen_steps)

    @cached_property
    def rewrites(self) -> pd.DataFrame:
        planned = self._planned(edits.rewrites).assign(digest=None, fault=None)
        for control in self._manifest.controls:
            if control.rewriter and len(own := planned[planned.control == control.id]):
                found = (
                    self._joined.store.read(control.scope, ["digest", "fault"], own.key)
                    .to_pandas()
                    .set_index("key")
                )
                planned.loc[own.index, ["digest", "fault"]] = found.reindex(own.key).to_numpy()
        return planned.assign(done=planned.digest.notna())

    @cached_property
    def continuations(self) -> pd.DataFrame:
        """With the columns that `Joined` gives a trace. `unprobed` ones have yet to take their last probe's answer."""

        def planner(manifest: Manifest, control: ControlInfo, rows: pd.DataFrame) -> Iterable[Edit]:
            return edits.continuations(
                manifest, control, rows, self.rewrites[self.rewrites.control == control.id]
            )

        planned = self._planned(planner).rename(columns={"key": "trace_key"})
        parts = []
        for model in self._manifest.models:
            part = self._joined.of_model(planned[planned.model == model.id], model)
            silent = part.probe_key.notna() & part.answer.isna() & (model.missing_answer == "probe")
            parts.append(part.assign(unprobed=silent & part.logprobs.isna()))
        found = pd.concat(parts)
        return found.assign(done=found.probe_key.notna() & ~found.unprobed)

    def frames(self) -> list[pd.DataFrame]:
        return [self.probes, self.padded, self.rewrites, self.continuations]

    def missing(self) -> int:
        return (
            sum(int((~frame.done).sum()) for frame in self.frames())
            if self._manifest.controls
            else 0
        )

    def records(self, private: bool = False) -> Iterator[tuple[Scope, pd.Series]]:
        """The keys that the controls use, by scope: all of them, or those of private datasets."""
        for model in self._manifest.models if self._manifest.controls else ():
            probes, padded, rewrites, continued = (
                frame[
                    (frame.model == model.id)
                    & (frame.dataset.isin(self._manifest.private) | (not private))
                ]
                for frame in self.frames()
            )
            yield from (
                (model.scope(EditProbe), probes.key),
                (model.scope(PaddedProbe), padded.key),
            )
            yield from (
                (model.scope(kind), continued[kind.JOINED_BY].dropna())
                for kind in (Trace, Reading, Probe)
            )
            for control in self._manifest.controls:
                if control.rewriter:
                    yield control.scope, rewrites.key[rewrites.control == control.id]

    def _planned(self, planner: Planner) -> pd.DataFrame:
        manifest, rows = self._manifest, self._joined.rows
        found = [
            (control.id, *edit)
            for control in manifest.controls
            for edit in planner(manifest, control, rows)
        ]
        planned = pd.DataFrame(found, columns=["control", *Edit._fields])
        return planned.astype(
            {"row": int, "step": int, "other": int, "key": "str", "sees_all": bool}
        ).join(rows[OF_THE_ROW], on="row")

    def _with(self, kind: type[ModelRecord], planned: pd.DataFrame) -> pd.DataFrame:
        parts = [
            self._joined.join(planned[planned.model == model.id], model, kind)
            for model in self._manifest.models
        ]
        return pd.concat(parts).assign(done=lambda rows: rows.logprobs.notna())
