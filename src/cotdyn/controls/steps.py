"""The figure that `drop` and `resample` share: an effect of each step, by its place in the CoT."""

import pandas as pd

from cotdyn.analysis.figures import Scatter
from cotdyn.controls.data import ControlData


def step_figure(data: ControlData, title: str, steps: pd.DataFrame, effect: str) -> Scatter:
    """`steps` has each step's `position`, and the column that `effect` names."""
    return Scatter(
        title,
        note=(
            "A dot is one step of an uncued trace, on any dataset. Above 0, the step supports the "
            "trace's final answer."
        ),
        points=steps,
        x="position",
        y=effect,
        x_label="The step's place in its CoT (1: the last)",
        y_label=effect.capitalize(),
        counted_as="steps",
        signed=True,
        why_empty=data.info.unable,
    )
