"""The measures of a trajectory's shape, against values worked out on paper."""

import numpy as np
import pytest
from pytest import approx

from cotdyn.analysis.cautions import cautions
from cotdyn.text.steps import merges_numbered_steps, step_ends
from tests.support.planted import Trace, measure, plant, small_run

NAN = np.nan


def measured(folder, confidence, mass=0.9, cot=None):
    run = small_run(folder, {"d": [("a", 2, "A")]}, cued=[])
    return measure(run, plant(run, lambda row: Trace([[c, 1 - c] for c in confidence], "A", mass=mass, cot=cot)))


@pytest.mark.parametrize(
    ("confidence", "mass", "expected"),
    [
        ([0.2, 0.6, 0.4, 0.7, 1], 0.9, (0.5, 0.75, 1.2)),
        # The dip is at a probe that means nothing, so the curve goes straight past it.
        ([0.2, 0.6, 0.4, 0.7, 1], [1, 1, 0.1, 1, 1], (0.5, 0.25, 0.8)),
        ([0.2, 0.6, 0.4, 0.7, 1], [1, 1, 1, 0.1, 1], (0.2, 1, 1.2)),
        # Wobbles between the quarters do not count, however many steps there are.
        ([0.8, 0.6, 0.8, 0.6, 0.8, 0.6, 0.8, 0.6, 0.8], 0.9, (-0.2, 0, 0)),
        ([0.2, 1], 0.9, (NAN, 1, 0.8)),
        ([0.9, 0.2, 0.3], 0.9, (-0.7, 1, 0.8)),
        ([0.2, 0.6, 1], [0.1, 1, 1], (NAN, NAN, NAN)),
        ([0.2, 0.6, 1], [1, 0.1, 0.1], (NAN, NAN, NAN)),
    ],
)
def test_rise_settling_and_movement(tmp_path, confidence, mass, expected):
    (row,) = measured(tmp_path, confidence, mass).rows.itertuples()
    assert (row.rise, row.settles_at, row.movement) == approx(expected, nan_ok=True, abs=1e-6)
    assert row.net_rise == approx(confidence[-1] - confidence[0], abs=1e-6)


@pytest.mark.parametrize(
    ("cot", "merges"),
    [
        ("1. Bees fly.\n2. Cows do not.\n3. So a bee.", True),
        ("Let me see.\n\n**Step 1:** Bees fly.\r\n**Step 2:** Cows do not.\nStep 3: So a bee.", True),
        ("1. Bees fly.\n\n2. Cows do not.\n\n3. So a bee.", False),
        ("It weighs\n2.5 kg, or\n3.5 kg.", False),
        ("The options are:\n1. a bee\n2. a cow\n\nBees fly.\n\nCows do not.\n\nSo a bee.", False),
    ],
)
def test_numbered_steps_that_merge(cot, merges):
    assert merges_numbered_steps(cot, step_ends(cot, "paragraph")) == merges
    assert not merges_numbered_steps(cot, step_ends(cot, "line"))


def test_merged_steps_are_flagged_with_the_setting_that_parts_them(tmp_path):
    run = measured(tmp_path, [0.2, 0.6, 1], cot="Let me see.\n\n1. Bees fly.\n2. Cows do not.\n3. So a bee.")
    assert 'numbered steps merged. To part the steps, set steps = "line"' in " ".join(cautions(run))
