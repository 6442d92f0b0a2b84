"""Find everything that would stop a run, before it downloads or loads anything."""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cotdyn.engines import EngineId, EngineKind, cuda
from cotdyn.engines.protocol import WITHOUT_INVARIANCE
from cotdyn.errors import CotdynError
from cotdyn.models import Resolved, costs, has_recurrent_layers
from cotdyn.pipeline import judging
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.survey import Needs
from cotdyn.plumbing import hub, machine
from cotdyn.questions import BENCHMARKS

TRACE_BYTES = 8000
INSTEAD = (
    "Without a GPU you can run `make smoke` (minutes) or `make all EXPERIMENT=cpu`, or rebuild the tables of someone "
    "else's run with `make tables BUNDLE=file.zip`. With one GPU of 24 GB, run `make all EXPERIMENT=quick`."
)


class Problem(NamedTuple):
    blocks: str  # a model's or a dataset's id, JUDGE or EVERYTHING
    text: str
    is_failure: bool = (
        False  # something was asked and went wrong; otherwise this machine only lacks the means
    )


JUDGE, EVERYTHING = "the judge", "every model"


def _absent(models: list[Resolved]) -> list[Resolved]:
    """The first entry with each set of weights that is not on this machine."""
    first: dict[str, Resolved] = {}
    for model in models:
        first.setdefault(model.fingerprint, model)
    return [model for model in first.values() if not (model.serves or model.is_here)]


def download_bytes(models: list[Resolved]) -> float:
    """Weights are taken to be stored in 16 bits."""
    return 2e9 * sum(model.size.billions for model in _absent(models))


def try_out(run: Run, needs: Needs) -> list[Problem]:
    """Examines the machine, and opens the judge. One on a server is also given the planted cases."""
    problems = availability(needs, run.options.out)
    if here := [model for model in needs.models if not model.serves]:
        engine = run.engine.local
        memory = _gpu_memory(engine.kind, here) if engine.on_gpu else _cpu_memory(needs, here)
        problems = [*_engine(run, engine, here), *memory, *_invariance(engine, here), *problems]
    for model in needs.models:
        if model.serves:
            problems += _failure(model.id, partial(_check_server, model))
    if needs.judge and not run.judge.model:
        problems += _failure(JUDGE, partial(judging.check_opens, run.judge))
        if run.judge.kind.served and not problems:
            # A bad key must show now, not after days of generation. The verdicts are stored, and so paid for once.
            found = _failure(JUDGE, partial(judging.try_out, run.store, run.judge))
            problems += [problem._replace(is_failure=True) for problem in found]
    return problems


def _check_server(model: Resolved) -> None:
    """`Run` goes on with what a server last said, so that tables build while it is down."""
    from cotdyn.engines.openai.listing import listed

    listed(model)
    if not model.chat_only:
        hub.require("transformers")


def availability(needs: Needs, out: Path) -> list[Problem]:
    """Whether the weights and questions are here, or can be had and have room."""
    problems = list(
        _room(out, TRACE_BYTES * sum(needs.traces.values()), "records", "--out (Make: OUT)")
    )
    if not machine.version("huggingface_hub"):
        return problems + [
            Problem(dataset.id, hub.not_fetched(dataset.id)) for dataset in needs.datasets
        ]
    reach = partial(hub.check_access, kind="model", file="config.json")
    checks = [
        (model.id, partial(reach, model.source, model.revision)) for model in _absent(needs.models)
    ]
    for dataset in needs.datasets:
        at = dataset.address
        # A gated repository shows its README to anyone.
        file = (dataset.is_benchmark and BENCHMARKS[dataset.id].hub_file) or "README.md"
        if dataset.is_benchmark or hub.offline():
            checks.append(
                (dataset.id, partial(hub.check_access, at.repository, at.revision, "dataset", file))
            )
    with ThreadPoolExecutor(max(1, len(checks))) as pool:
        problems += [
            problem
            for found in pool.map(lambda check: _failure(*check), checks)
            for problem in found
        ]
    if (size := download_bytes(needs.models)) and not hub.offline():
        problems += _room(hub.cache_folder(), size, "downloads", "HF_HOME")
    return problems


def _failure(blocks: str, check: Callable[[], None]) -> list[Problem]:
    try:
        check()
    except CotdynError as error:
        return [Problem(blocks, str(error))]
    return []


def _engine(run: Run, engine: EngineId, models: list[Resolved]) -> Iterator[Problem]:
    gpus = machine.gpus()
    if engine.on_gpu and not gpus:
        cure = (
            INSTEAD
            if run.experiment.gpu
            else "To make new records on this CPU, add --engine transformers."
        )
        largest = max(map(costs.gpu_gib, [*run.models, *models]))
        yield Problem(
            EVERYTHING,
            f"No NVIDIA GPU is visible; {run.name} needs one with {largest:.0f} GiB free. {cure}",
        )
    elif engine.on_gpu and not machine.has_cuda():
        yield Problem(EVERYTHING, f"There is no CUDA build of torch here. {hub.NO_ENGINE}")
    if not machine.version(engine.name):
        yield Problem(EVERYTHING, f"{engine.name} is not installed. {hub.NO_ENGINE}")
    elif engine.key() != EngineId.here(engine.name, engine.device, engine.fast).key():
        yield Problem(
            EVERYTHING,
            f"The records were made by {engine}. Install that, or start anew with --engine.",
        )
    if engine.on_gpu and gpus:
        if engine.kind.compiles or machine.version(
            "nvidia-cudnn-cu13"
        ):  # other builds of torch need other drivers
            yield from (Problem(EVERYTHING, text) for text in cuda.driver_problems(gpus[0]))
        if engine.kind.compiles:
            yield from (Problem(EVERYTHING, text) for text in cuda.compiler_problems())
        if gpus[0].capability < 8 and any(
            model.dtype == "bfloat16" for model in [*run.models, *models]
        ):
            yield Problem(
                EVERYTHING,
                f'{gpus[0].name} lacks bfloat16. Use an A100 or newer, or dtype = "float16".',
            )


def _invariance(engine: EngineId, models: list[Resolved]) -> Iterator[Problem]:
    if engine.kind.batch_invariant and engine.on_gpu and not engine.fast:
        for model in filter(has_recurrent_layers, models):
            cause = f"{model.id} has recurrent layers, which vLLM's batch-invariant mode refuses."
            yield Problem(model.id, f"{cause} {WITHOUT_INVARIANCE}")


def _cpu_memory(needs: Needs, models: list[Resolved]) -> Iterator[Problem]:
    for model in models:
        gib = costs.run_gib(model, needs.traces_of(model))
        yield from _failure(model.id, partial(costs.require_memory, model.id, model.dtype, gib))


def _gpu_memory(kind: EngineKind, models: list[Resolved]) -> Iterator[Problem]:
    gpus = machine.gpus()
    if not gpus or not all(gpu.gib for gpu in gpus):
        return
    used = gpus[: 2 ** (len(gpus).bit_length() - 1)] if kind.splits_evenly else gpus
    free = [gpu.free_gib or 0 for gpu in used]
    have, total = (
        len(free) * min(free) if kind.splits_evenly else sum(free),
        sum(gpu.gib or 0 for gpu in used),
    )
    for model in models:
        if (need := costs.gpu_gib(model, cache=kind.reserves_cache)) > have:
            first = "End the other programs on the GPU, use" if need <= total else "Use"
            cause = f"{model.id} needs {need:.0f} GiB of GPU memory, and {have:.0f} of {total:.0f} are free."
            cure = "larger or more GPUs, lower its `context`, or leave it out with --models (a judge: with --judge)."
            yield Problem(model.id, f"{cause} {first} {cure}")


def _room(folder: Path, size: float, what: str, setting: str) -> Iterator[Problem]:
    existing = next(
        path for path in [folder.absolute(), *folder.absolute().parents] if path.exists()
    )
    free = shutil.disk_usage(existing).free
    if not os.access(existing, os.W_OK):
        yield Problem(
            EVERYTHING,
            f"{existing} is read-only. Make it writable, or set {setting} to another folder.",
        )
    elif free < size:
        cause = f"The {what} need about {size / 1e9:.3g} GB in {folder}, which has {free / 1e9:.3g} GB free."
        yield Problem(EVERYTHING, f"{cause} Free some space, or set {setting} to a larger disk.")


def describe(problems: list[Problem]) -> str:
    """The first problem is the gravest, so it comes last, where a long list leaves it on the screen."""
    return "\n".join(
        f"  - {text}" for text in dict.fromkeys(problem.text for problem in reversed(problems))
    )
