"""The public functions. Each imports what it needs when called, so `import cotdyn` stays quick."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cotdyn.engines import Engine
from cotdyn.errors import CotdynError, unknown
from cotdyn.plumbing import keys, machine
from cotdyn.plumbing.answer_kinds import ANSWER_KINDS, CHOICE
from cotdyn.text.language import Language
from cotdyn.text.response import Response
from cotdyn.text.steps import step_ends

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from cotdyn.config.options import Options
    from cotdyn.pipeline.building import Built
    from cotdyn.pipeline.one_continuation import Continued
    from cotdyn.report.one_trace import Figure


def run(experiment: str | Path | None = None, **options: object) -> Path:
    """Do what `cotdyn run` does, with its options as keywords. Return the run's folder."""
    from cotdyn.config.options import Options
    from cotdyn.pipeline import building

    checked = Options.from_keywords("run", options)
    name = os.fspath(experiment) if experiment else None
    return _folder_of(lambda: building.build(building.GOALS["run"], name, checked), checked)


def import_traces(file: str | Path, **options: object) -> Path:
    """Do what `cotdyn import` does, with its options as keywords. Return the run's folder."""
    from cotdyn.config.options import Options
    from cotdyn.pipeline import building, importing

    checked = Options.from_keywords("import", options)

    def build() -> Built:
        return building.build_run(building.GOALS["run"], importing.import_file(Path(file), checked))

    return _folder_of(build, checked)


def _folder_of(build: Callable[[], Built], options: Options) -> Path:
    from cotdyn.pipeline import loading

    machine.share_cores()
    try:
        with keys.paired(options.base_url, options.api_key_env):
            built = build()
    finally:
        loading.unload()
    built.announce()
    built.check()
    return built.folder


def load(folder: str | Path) -> pd.DataFrame:
    """Return a row for each stored trace of the run in `folder`, such as "outputs/smoke"."""
    from cotdyn.analysis import public
    from cotdyn.pipeline.frames import Frames

    return public.traces(Frames.of_folder(Path(folder)).public())


def steps(folder: str | Path) -> pd.DataFrame:
    """Return a row for each probe: before each trace's CoT, and after each of its steps."""
    from cotdyn.analysis import public
    from cotdyn.pipeline.frames import Frames

    return public.steps(Frames.of_folder(Path(folder)).public())


def tables(folder: str | Path) -> dict[str, pd.DataFrame]:
    """Return the tables that were last built in `folder`, by name."""
    from cotdyn.report.tables import read_csv_file

    paths = sorted(Path(folder).glob("tables/*.csv"))
    if not paths:
        raise CotdynError(
            f"{folder} holds no tables. Give a folder such as outputs/smoke, after `cotdyn run`."
        )
    return {path.stem: read_csv_file(path) for path in paths}


def estimate(
    traces: pd.DataFrame, column: str, by: str | Sequence[str] = (), *, seed: int = 0
) -> pd.DataFrame:
    """Return the mean of a per-trace value in each group, with a 95% interval over questions."""
    from cotdyn.analysis import own_measures

    return own_measures.estimate(traces, column, _names(by), seed)


def difference(
    a: pd.DataFrame, b: pd.DataFrame, column: str, by: str | Sequence[str] = (), *, seed: int = 0
) -> pd.DataFrame:
    """Return a value's mean in `a` minus that in `b`, paired by question, with a 95% interval."""
    from cotdyn.analysis import own_measures

    return own_measures.difference(a, b, column, _names(by), seed)


def _names(by: str | Sequence[str] | None) -> list[str]:
    return [by] if isinstance(by, str) else list(by or ())


def plot_trace(row: Any) -> Figure:
    """Plot each answer's probability along the steps of one row of `load`."""
    from cotdyn.report.one_trace import plot

    return plot(row)


def parse_response(
    text: str,
    labels: Sequence[str] = (),
    thinking: bool = False,
    *,
    delimiters: tuple[str, str] = ("<think>", "</think>"),
    steps: str = "paragraph",
    finished: bool | None = None,
    answers: str = CHOICE,
    language: Mapping[str, str] | None = None,
) -> Response:
    """Read a response into its CoT, the ends of its steps, and its answer."""
    from cotdyn.answers import answer_type
    from cotdyn.questions import open_labels

    _check_answers(answers, labels, needs_labels=answers == CHOICE)
    try:
        words = Language(**language or {})
    except (TypeError, ValueError) as error:
        raise CotdynError(f"`language` takes the keys of [language]: {error}.") from None
    own_labels = tuple(labels) if answers == CHOICE else open_labels(answers)
    return answer_type(own_labels).read(
        text,
        own_labels,
        thinking=thinking,
        marks=delimiters,
        steps=steps,
        finished=finished,
        language=words,
    )


def open_model(
    name_or_path: str | Path, engine: str = "transformers", dtype: str = "float32"
) -> Engine:
    """Load a hub model, a folder or one of cotdyn's model ids, for use in a notebook."""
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
    steps: str | Sequence[int] = "paragraph",
    answers: str = CHOICE,
) -> np.ndarray:
    """Return (N + 1, labels) log-probabilities: before the CoT, and after each of its N steps.

    `steps` is their kind, or the offsets in `cot` at which they end. With an open type of
    `answers`, `labels` are the answers to score.
    """
    from cotdyn.engines.whole_answers import tree_for
    from cotdyn.text.probes import default_suffix, text_probes

    _check_answers(answers, labels, needs_labels=True)
    ends = step_ends(cot.rstrip(), steps) if isinstance(steps, str) else list(map(int, steps))
    if ends != sorted(set(ends)) or not all(0 < end <= len(cot) for end in ends):
        raise CotdynError(
            "`steps` must be rising offsets into `cot`. "
            "Give the step_ends of the same row, or a kind."
        )
    suffix = probe_suffix or default_suffix(thinking)
    probes = text_probes(probe_prefix, cot, ends, thinking, suffix)
    planned = tree_for(engine.tokenizer, "", probes, labels, answers)
    return planned.scores(next(engine.score([planned.tree])).logprobs).logprobs


def continue_trace(
    engine: Engine,
    folder: str | Path,
    row: Any,
    step: int,
    text: str | None = None,
    *,
    seed: int = 0,
    temperature: float | None = None,
    max_new_tokens: int | None = None,
) -> Continued:
    """Keep the first `step` steps of one row of `load(folder)`, and have the model go on.

    `text` replaces the last step that is kept. The model has the settings that it had in the run.
    """
    from cotdyn.pipeline.one_continuation import continue_trace

    given = {"temperature": temperature, "max_new_tokens": max_new_tokens}
    settings: dict[str, object] = {name: given[name] for name in given if given[name] is not None}
    return continue_trace(engine, Path(folder), row, step, text, seed, settings)


def _check_answers(answers: str, labels: Sequence[str], needs_labels: bool) -> None:
    if answers not in ANSWER_KINDS:
        raise unknown("type of answer", answers, ANSWER_KINDS)
    if needs_labels and not (len(labels) and all(labels)):
        raise CotdynError(
            '`labels` is empty. Give a list such as ["A", "B"], or for an open answer its type, '
            'as in answers="number".'
        )
    if answers != CHOICE and isinstance(labels, str):
        raise CotdynError(f'`labels` must be a list of answers, such as ["{labels}"].')
