"""Find everything that would stop a run, before it downloads or loads anything."""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cotdyn.engines import WITHOUT_INVARIANCE, cuda
from cotdyn.errors import CotdynError
from cotdyn.models import costs
from cotdyn.models.entry import Dataset
from cotdyn.models.resolve import Resolved, has_recurrent_layers
from cotdyn.pipeline import judging as judge
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import hub, machine
from cotdyn.questions.benchmarks import BENCHMARKS
from cotdyn.questions.source import hub_address

TRACE_BYTES = 8000
INSTEAD = (
    "Without a GPU you can run `make smoke` (minutes) or `make all EXPERIMENT=cpu`, or rebuild the tables of someone "
    "else's run with `make tables BUNDLE=file.zip`. With one GPU of 24 GB, run `make all EXPERIMENT=quick`."
)


@dataclass(frozen=True)
class Problem:
    blocks: str  # a model's or a dataset's id, JUDGE or EVERYTHING
    text: str


JUDGE, EVERYTHING = "the judge", "every model"


@dataclass(frozen=True)
class Needs:
    traces: dict[str, int]  # per model with work to do, about how many traces it concerns
    datasets: list[Dataset]  # still to download
    judge: bool

    def models(self, run: Run) -> list[Resolved]:
        chosen = [model for model in run.models if model.id in self.traces]
        judging = [run.judge_model] if self.judge and run.judge_model else []
        return chosen + [model for model in judging if model.id not in self.traces]


def download_bytes(models: list[Resolved]) -> float:
    """Weights are taken to be stored in 16 bits."""
    absent = {m.fingerprint: m.size.billions for m in models if not hub.cached(m.source, m.revision)}
    return 2e9 * sum(absent.values())


def examine(run: Run, needs: Needs) -> list[Problem]:
    models = needs.models(run)
    memory = _gpu_memory(run, models) if run.engine.device == "cuda" else _cpu_memory(models, needs)
    problems = [*_engine(run), *memory, *_invariance(run, models)] if models else []
    problems += availability(run, needs)
    if needs.judge and not run.judge_model:
        # A bad key must show now, not after days of generation. The verdict is stored, so it is paid for once.
        problems += _failure(JUDGE, partial(_try_judge, run, asking=not problems))
    return problems


def availability(run: Run, needs: Needs) -> list[Problem]:
    """Whether the weights and questions are here, or can be had and have room."""
    models = needs.models(run)
    problems = list(_room(run.options.out, TRACE_BYTES * sum(needs.traces.values()), "records", "--out (Make: OUT)"))
    if not machine.version("huggingface_hub"):
        return problems + [Problem(dataset.id, hub.not_fetched(dataset.id)) for dataset in needs.datasets]
    checks = [
        (model.id, partial(hub.check_access, model.source, model.revision, "model", "config.json"))
        for model in {model.fingerprint: model for model in reversed(models)}.values()
        if not hub.cached(model.source, model.revision)
    ][::-1]
    for dataset in needs.datasets:
        repository, revision, *_ = hub_address(dataset)
        # A gated repository shows its README to anyone.
        file = (dataset.is_benchmark and BENCHMARKS[dataset.id].hub_file) or "README.md"
        if dataset.is_benchmark or hub.offline():
            checks.append((dataset.id, partial(hub.check_access, repository, revision, "dataset", file)))
    with ThreadPoolExecutor(max(1, len(checks))) as pool:
        problems += [problem for found in pool.map(lambda check: _failure(*check), checks) for problem in found]
    if (size := download_bytes(models)) and not hub.offline():
        problems += _room(hub.cache_folder(), size, "downloads", "HF_HOME")
    return problems


def _failure(blocks: str, check: Callable[[], None]) -> list[Problem]:
    try:
        check()
    except CotdynError as error:
        return [Problem(blocks, str(error))]
    return []


def _try_judge(run: Run, asking: bool) -> None:
    judge.open_judge(run)
    if asking and run.experiment.judge.kind == "openai":
        judge.judge(run, judge.untried(run))


def _engine(run: Run) -> Iterator[Problem]:
    engine, gpus = run.engine, machine.gpus()
    if engine.device == "cuda" and not gpus:
        cure = INSTEAD if run.experiment.gpu else "To make new records on this CPU, add --engine transformers."
        largest = max(map(costs.gpu_gib, run.models))
        yield Problem(EVERYTHING, f"No NVIDIA GPU is visible; {run.name} needs one with {largest:.0f} GiB free. {cure}")
    elif engine.device == "cuda" and not machine.has_cuda():
        yield Problem(EVERYTHING, f"There is no CUDA build of torch here. {hub.NO_ENGINE}")
    if not machine.version(engine.name):
        yield Problem(EVERYTHING, f"{engine.name} is not installed. {hub.NO_ENGINE}")
    elif engine.key() != machine.EngineId.here(engine.name, engine.device, engine.fast).key():
        yield Problem(EVERYTHING, f"The records were made by {engine}. Install that, or start anew with --engine.")
    if engine.device == "cuda" and gpus:
        if engine.name == "vllm" or machine.version("nvidia-cudnn-cu13"):  # other builds of torch need other drivers
            yield from (Problem(EVERYTHING, text) for text in cuda.driver_problems(gpus[0]))
        if engine.name == "vllm":
            yield from (Problem(EVERYTHING, text) for text in cuda.compiler_problems())
        if gpus[0].capability < 8 and any(model.dtype == "bfloat16" for model in run.models):
            yield Problem(EVERYTHING, f'{gpus[0].name} lacks bfloat16. Use an A100 or newer, or dtype = "float16".')


def _invariance(run: Run, models: list[Resolved]) -> Iterator[Problem]:
    if (run.engine.name, run.engine.device, run.engine.fast) == ("vllm", "cuda", False):
        for model in filter(has_recurrent_layers, models):
            cause = f"{model.id} has recurrent layers, which vLLM's batch-invariant mode refuses."
            yield Problem(model.id, f"{cause} {WITHOUT_INVARIANCE}")


def _cpu_memory(models: list[Resolved], needs: Needs) -> Iterator[Problem]:
    for model in models:
        gib = costs.run_gib(model, needs.traces.get(model.id, 0))
        yield from _failure(model.id, partial(costs.require_memory, model.id, model.dtype, gib))


def _gpu_memory(run: Run, models: list[Resolved]) -> Iterator[Problem]:
    gpus, vllm = machine.gpus(), run.engine.name == "vllm"
    if not gpus or not all(gpu.gib for gpu in gpus):
        return
    used = gpus[: 2 ** (len(gpus).bit_length() - 1)] if vllm else gpus
    free = [gpu.free_gib or 0 for gpu in used]
    have, total = len(free) * min(free) if vllm else sum(free), sum(gpu.gib or 0 for gpu in used)  # vLLM splits evenly
    for model in models:
        if (need := costs.gpu_gib(model, cache=vllm)) > have:
            first = "End the other programs on the GPU, use" if need <= total else "Use"
            yield Problem(
                model.id,
                f"{model.id} needs {need:.0f} GiB of GPU memory, and {have:.0f} of {total:.0f} are free. {first} "
                "larger or more GPUs, lower its `context`, or leave it out with --models (a judge: with --judge).",
            )


def _room(folder: Path, size: float, what: str, setting: str) -> Iterator[Problem]:
    existing = next(path for path in [folder.absolute(), *folder.absolute().parents] if path.exists())
    free = shutil.disk_usage(existing).free
    if not os.access(existing, os.W_OK):
        yield Problem(EVERYTHING, f"{existing} is read-only. Make it writable, or set {setting} to another folder.")
    elif free < size:
        yield Problem(
            EVERYTHING,
            f"The {what} need about {size / 1e9:.3g} GB in {folder}, which has {free / 1e9:.3g} GB free. "
            f"Free some space, or set {setting} to a larger disk.",
        )


def describe(problems: list[Problem]) -> str:
    """The first problem is the gravest, so it comes last, where a long list leaves it on the screen."""
    return "\n".join(f"  - {text}" for text in dict.fromkeys(problem.text for problem in reversed(problems)))
