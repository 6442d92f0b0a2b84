"""The public functions. Each imports what it needs when called, so that `import cotdyn` stays quick."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cotdyn.engines import Engine
from cotdyn.text.steps import step_ends

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


def load(folder: str | Path) -> pd.DataFrame:
    """One row per stored trace of the run in `folder`, such as "outputs/smoke"."""
    from cotdyn.store.join import Joined

    return Joined.of_folder(Path(folder)).public()


def open_model(name_or_path: str | Path, engine: str = "transformers", dtype: str = "float32") -> Engine:
    """Loads a hub model, a folder or one of cotdyn's model ids, for `trajectory`."""
    from cotdyn.pipeline.loading import open_model

    return open_model(str(name_or_path), engine, dtype)


def trajectory(
    engine: Engine,
    probe_prefix: str,
    cot: str,
    labels: Sequence[str],
    thinking: bool = False,
    *,
    probe_suffix: str | None = None,
) -> np.ndarray:
    """(N + 1, labels) log-probabilities: before the CoT, and after each of its N steps, which end at blank lines."""
    from cotdyn.engines.trees import build_tree
    from cotdyn.text.probes import default_suffix, text_probes

    suffix = probe_suffix or default_suffix(thinking)
    probes = text_probes(probe_prefix, cot, step_ends(cot.rstrip(), "paragraph"), thinking, suffix)
    return next(engine.score([build_tree(engine.tokenizer, "", probes, labels)]))[1]
