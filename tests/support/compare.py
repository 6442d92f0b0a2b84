"""What "the same results" means, after a resume, in shards or in a container."""

from pathlib import Path

import numpy as np
import pandas as pd

import cotdyn

PROBED = ["logprobs", "confidence"]  # the second follows from the first


def assert_same_results(first, second, tolerance=1e-4):
    """Texts, answers and counts are equal; other numbers agree within `tolerance`."""
    ours, theirs = cotdyn.load(first), cotdyn.load(second)
    assert len(ours) > 0
    pd.testing.assert_frame_equal(ours.drop(columns=PROBED), theirs.drop(columns=PROBED))
    for a, b in zip(ours.logprobs, theirs.logprobs, strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance, rtol=0)
    names = [sorted(path.name for path in Path(folder).glob("tables/*.csv")) for folder in (first, second)]
    assert names[0] == names[1] != []
    for name in names[0]:
        a, b = (pd.read_csv(Path(folder) / "tables" / name) for folder in (first, second))
        pd.testing.assert_frame_equal(a, b, check_exact=False, atol=tolerance, rtol=0, obj=name)


def contents(*folders):
    """Every built file's bytes, by its path within its folder."""
    return {
        (number, path.relative_to(folder).as_posix()): path.read_bytes()
        for number, folder in enumerate(map(Path, folders))
        for path in sorted(folder.rglob("*"))
        if path.suffix in (".csv", ".md", ".tex", ".pdf", ".png", ".html")
    }
