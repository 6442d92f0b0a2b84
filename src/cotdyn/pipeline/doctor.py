"""Find everything that would stop a run, before it downloads or loads anything."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cotdyn.engines import EngineId, EngineKind, cuda, require_dtype
from cotdyn.engines.protocol import WITHOUT_INVARIANCE
from cotdyn.errors import CotdynError
from cotdyn.models import Resolved, costs, has_experts, has_recurrent_layers
from cotdyn.pipeline import judging
from cotdyn.pipeline.run import Run
from cotdyn.pipeline.survey import Needs
from cotdyn.plumbing import hub, machine
from cotdyn.questions import BENCHMARKS

# About what a stored trace takes, with its probes.
TRACE_BYTES = 8000
# Weights are taken to be stored in 16 bits.
BYTES_PER_BILLION = 2e9
# The first CUDA compute capability that has bfloat16.
BFLOAT16_CAPABILITY = 8
WITHOUT_A_GPU = (
    "Without a GPU you can run `make smoke` (minutes) or `make all EXPERIMENT=cpu`, or rebuild the "
    "tables of someone else's run with `make tables BUNDLE=file.zip`. With one GPU of 24 GB, run "
    "`make all EXPERIMENT=quick`."
)
JUDGE = "the judge"
EVERYTHING = "every model"


class Problem(NamedTuple):
    # What it stops: a model's or a dataset's id, JUDGE or EVERYTHING.
    blocks: str
    text: str
    # Whether something was tried and went wrong. Otherwise this machine only lacks the means.
    is_failure: bool = False


def try_out(run: Run, needs: Needs) -> list[Problem]:
    """Examine the machine, and open the judge. The gravest problem comes first."""
    problems: list[Problem] = []
    local = [model for model in needs.models if not model.serves]
    if local:
        engine = run.engine.local
        problems.extend(_engine_problems(run, engine, local))
        problems.extend(_dtype_problems(engine, local))
        if engine.on_gpu:
            problems.extend(_gpu_memory_problems(engine.kind, local))
            problems.extend(_invariance_problems(engine, local))
        else:
            problems.extend(_cpu_memory_problems(needs, local))
    problems.extend(availability(needs, run.options.out))
    for model in needs.models:
        if model.serves:
            problems.extend(_checked(model.id, partial(_check_server, model)))

    if needs.judge and not run.judge.model:
        problems.extend(_checked(JUDGE, partial(judging.check_opens, run.judge)))
        if run.judge.kind.served and not problems:
            # A bad key must show now, and not after days of generation. The planted cases'
            # verdicts are stored, so they are paid for once.
            for problem in _checked(JUDGE, partial(judging.try_out, run.store, run.judge)):
                problems.append(problem._replace(is_failure=True))
    return problems


def require_judge(run: Run) -> None:
    """Raise an error if the run's judge cannot work on this machine."""
    problems = try_out(run, Needs.of_judge(run.judge))
    if problems:
        raise CotdynError(f"{run.judge.identity.name} cannot judge here.\n{describe(problems)}")


def availability(needs: Needs, out: Path) -> list[Problem]:
    """Check that the weights and questions are here, or that they can be had and will fit."""
    record_bytes = TRACE_BYTES * sum(needs.traces.values())
    problems = list(_disk_problems(out, record_bytes, "records", "--out (Make: OUT)"))
    if not machine.version("huggingface_hub"):
        problems.extend(Problem(each.id, hub.not_fetched(each.id)) for each in needs.datasets)
        return problems

    checks = list(_access_checks(needs))
    with ThreadPoolExecutor(max(1, len(checks))) as pool:
        for found in pool.map(lambda check: _checked(*check), checks):
            problems.extend(found)
    size = download_bytes(needs.models)
    if size and not hub.offline():
        problems.extend(_disk_problems(hub.cache_folder(), size, "downloads", "HF_HOME"))
    return problems


def download_bytes(models: Sequence[Resolved]) -> float:
    weights = _to_download([model.whole for model in models])
    return BYTES_PER_BILLION * sum(model.size.billions for model in weights)


def describe(problems: list[Problem]) -> str:
    """List the problems with the gravest last, where a long list leaves it on the screen."""
    texts = dict.fromkeys(problem.text for problem in reversed(problems))
    return "\n".join(f"  - {text}" for text in texts)


def _checked(blocks: str, check: Callable[[], None]) -> list[Problem]:
    try:
        check()
    except CotdynError as error:
        return [Problem(blocks, str(error))]
    return []


def _to_download(models: Sequence[Resolved]) -> list[Resolved]:
    """Return the first entry or base with each set of weights that is not on this machine."""
    first: dict[tuple[str, str | None], Resolved] = {}
    for model in models:
        if not (model.serves or model.is_here):
            on_hub = model.base or model
            first.setdefault((on_hub.source, on_hub.revision), on_hub)
    return list(first.values())


def _access_checks(needs: Needs) -> Iterator[tuple[str, Callable[[], None]]]:
    """Yield a check of the hub for each download, with the id of what it would block."""
    for model in _to_download(needs.models):
        check = partial(hub.check_access, model.source, model.revision, "model", "config.json")
        yield model.id, check
    for dataset in needs.datasets:
        if not dataset.is_benchmark and not hub.offline():
            continue
        # A gated repository shows its README to anyone, so a file of its data is the better test.
        file = "README.md"
        if dataset.is_benchmark:
            file = BENCHMARKS[dataset.id].hub_file or file
        address = dataset.address
        check = partial(hub.check_access, address.repository, address.revision, "dataset", file)
        yield dataset.id, check


def _check_server(model: Resolved) -> None:
    """Ask the server now. A run opens with what it last said, so tables build while it is down."""
    from cotdyn.engines.openai.listing import check_still_served

    check_still_served(model)
    if not model.chat_only:
        hub.require("transformers")


def _engine_problems(run: Run, engine: EngineId, models: list[Resolved]) -> Iterator[Problem]:
    gpus = machine.gpus()
    every_model = [*run.models, *models]
    texts = []
    if engine.on_gpu and not gpus:
        cure = "To make new records on this CPU, add --engine transformers."
        if run.experiment.gpu:
            cure = WITHOUT_A_GPU
        gib = max(costs.gpu_gib(model) for model in every_model)
        texts.append(
            f"No NVIDIA GPU is visible; {run.name} needs one with {gib:.0f} GiB free. {cure}"
        )
    elif engine.on_gpu and not machine.has_cuda():
        texts.append(f"There is no CUDA build of torch here. {hub.NO_ENGINE}")

    if not engine.is_installed:
        texts.append(f"{engine.kind.package} is not installed. {hub.NO_ENGINE}")
    elif engine.key() != EngineId.here(engine.name, engine.device, engine.fast).key():
        texts.append(
            f"The records were made by {engine}. Install that, or start anew with --engine."
        )

    if engine.on_gpu and gpus:
        # Only builds for CUDA 13 are checked. Other builds of torch need other drivers.
        if engine.kind.compiles or machine.version("nvidia-cudnn-cu13"):
            texts.extend(cuda.driver_problems(gpus[0]))
        if engine.kind.compiles:
            texts.extend(cuda.compiler_problems())
        wants_bfloat16 = any(model.dtype == "bfloat16" for model in every_model)
        if wants_bfloat16 and gpus[0].capability < BFLOAT16_CAPABILITY:
            texts.append(
                f'{gpus[0].name} lacks bfloat16. Use an A100 or newer, or dtype = "float16".'
            )
    return (Problem(EVERYTHING, text) for text in texts)


def _dtype_problems(engine: EngineId, models: list[Resolved]) -> Iterator[Problem]:
    for model in models:
        yield from _checked(model.id, partial(require_dtype, engine.kind, model, engine.on_gpu))
        if model.is_int8 and has_experts(model):
            cause = f"{model.id} is a mixture of experts, which int8 cannot quantise."
            yield Problem(model.id, f"{cause} Use float32, or bfloat16 for half the memory.")


def _invariance_problems(engine: EngineId, models: list[Resolved]) -> Iterator[Problem]:
    if engine.kind.batch_invariant and not engine.fast:
        for model in filter(has_recurrent_layers, models):
            cause = f"{model.id} has recurrent layers, which vLLM's batch-invariant mode refuses."
            yield Problem(model.id, f"{cause} {WITHOUT_INVARIANCE}")


def _cpu_memory_problems(needs: Needs, models: list[Resolved]) -> Iterator[Problem]:
    for model in models:
        check = partial(costs.require_room_to_run, model, needs.traces_of(model))
        yield from _checked(model.id, check)


def _gpu_memory_problems(kind: EngineKind, models: list[Resolved]) -> Iterator[Problem]:
    gpus = machine.gpus()
    if not gpus or not all(gpu.gib for gpu in gpus):
        return
    if kind.splits_evenly:
        # It uses a power of two of the GPUs, and the same amount of each.
        gpus = gpus[: 2 ** (len(gpus).bit_length() - 1)]
        free = len(gpus) * min(gpu.free_gib or 0 for gpu in gpus)
    else:
        free = sum(gpu.free_gib or 0 for gpu in gpus)
    total = sum(gpu.gib or 0 for gpu in gpus)

    for model in models:
        needed = costs.gpu_gib(model, cache=kind.reserves_cache)
        if needed > free:
            first = "End the other programs on the GPU, use" if needed <= total else "Use"
            yield Problem(
                model.id,
                f"{model.id} needs {needed:.0f} GiB of GPU memory, and {free:.0f} of {total:.0f} "
                f"are free. {first} larger or more GPUs, lower its `context`, or leave it out "
                "with --models (a judge: with --judge).",
            )


def _disk_problems(folder: Path, size: float, what: str, setting: str) -> Iterator[Problem]:
    nearest_first = [folder.absolute(), *folder.absolute().parents]
    existing = next(path for path in nearest_first if path.exists())
    free = shutil.disk_usage(existing).free
    if not os.access(existing, os.W_OK):
        yield Problem(
            EVERYTHING,
            f"{existing} is read-only. Make it writable, or set {setting} to another folder.",
        )
    elif free < size:
        yield Problem(
            EVERYTHING,
            f"The {what} need about {size / 1e9:.3g} GB in {folder}, which has {free / 1e9:.3g} GB "
            f"free. Free some space, or set {setting} to a larger disk.",
        )
