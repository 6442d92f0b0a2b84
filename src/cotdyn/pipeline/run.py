"""A run: an experiment as narrowed by its options, with the engine, weights and folders that it will use."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cotdyn.config import experiment as experiments
from cotdyn.config.experiment import Experiment
from cotdyn.errors import CotdynError
from cotdyn.models.entry import Dataset, Model
from cotdyn.models.resolve import Resolved, resolve
from cotdyn.plumbing import machine
from cotdyn.plumbing.files import PACKAGE, SHIPPED
from cotdyn.plumbing.hashing import digest, file_digest
from cotdyn.plumbing.machine import EngineId
from cotdyn.plumbing.progress import say
from cotdyn.questions.source import snapshot_scope
from cotdyn.records.manifest import OWN_RECORDS, Manifest
from cotdyn.store.store import Store
from cotdyn.text.probes import suffix_of, touches_label

# Part of every key of that kind. Raise one when the same inputs would give other records.
VERSIONS = {"traces": 1, "probes": 1, "released": 1, "verdicts": 1}
# Readings take seconds to redo, so any edit to these files redoes them. Only what now reads differently goes further.
PARSER = ("text/response.py", "text/answers.py", "text/closing.py", "text/steps.py", "stages/read.py")
PAPER_JUDGE = "gpt-4.1-2025-04-14"


@dataclass(frozen=True)
class Options:
    out: Path = Path("outputs")
    figures: Path = Path("paper_figures")
    data: Path | None = None
    models: str | None = None
    datasets: str | None = None
    limit: int | None = None
    seed: int | None = None
    engine: str | None = None
    judge: str | None = None
    readout: str = "text"
    fast: bool | None = None  # as the last run had it


class Run:
    def __init__(self, name: str, whole: Experiment, options: Options, computing: bool = True) -> None:
        self.name, self.options = name, options
        self.experiment, self.narrowed = _narrow(whole, options)
        self.folder = options.out / name
        self.store = Store(options.out / OWN_RECORDS)
        found = Manifest.read(self.folder) if (self.folder / "manifest.json").exists() else None
        self.previous = found if found and found.records == OWN_RECORDS else None
        self.bundled = None if self.previous else found
        self.stand_ins = dict(self.previous.snapshots) if self.previous else {}
        self.snapshots = {dataset.id: self._snapshot(dataset) for dataset in self.experiment.datasets}
        self.engine = self._engine(computing)
        self.models = [resolve(model, self.store, self.engine.device) for model in self.experiment.models]
        self.judge_model = self._judge_model(whole)

    @property
    def released(self) -> bool:
        return self.options.readout == "released"

    @property
    def base_url(self) -> str | None:
        return self.experiment.judge.base_url or os.environ.get("OPENAI_BASE_URL") or None

    def scopes(self, model: Resolved) -> dict[str, str]:
        weights = _weights(model)
        prompting = [model.system, model.template_args, model.opening, model.thinking, model.format.key()]
        budget = [model.max_new_tokens, model.think_budget, model.think_budget_close]
        sampling = [model.temperature, model.top_p if model.temperature else None]
        released = [model.thinking, model.format.marks, model.released_batch_size, model.released_padding]
        traces = digest(VERSIONS["traces"], weights, self.engine.key(), prompting, budget, sampling)
        return {
            "traces": traces,
            "readings": digest(self._parser, traces, self.experiment.steps),
            "probes": self._probes_scope(model, self.unspaced(model)),
            "released": digest(VERSIONS["released"], weights, self.engine.key("transformers"), released),
        }

    def unspaced(self, model: Resolved) -> bool:
        """Whether its probes put the label right after the suffix.

        Format 1 also holds probes with a wrong space between. They stand in only where no engine can replace them.
        """
        if not touches_label(suffix_of(model)):
            return False
        right, wrong = (self.store.shards("probes", self._probes_scope(model, flag)) for flag in (True, False))
        return bool(right or not wrong or machine.version(self.engine.name))

    def _probes_scope(self, model: Resolved, unspaced: bool) -> str:
        suffix = [suffix_of(model), "no space"] if unspaced else suffix_of(model)
        return digest(VERSIONS["probes"], _weights(model), self.engine.key(), model.thinking, suffix)

    def has_traces(self) -> bool:
        return any(self.store.shards("traces", self.scopes(model)["traces"]) for model in self.models)

    @cached_property
    def judge_identity(self) -> tuple[str, str]:
        """The judge's name for tables, and the scope of its verdicts."""
        judge, model = self.experiment.judge, self.judge_model
        prompts = file_digest(SHIPPED / "prompts" / "judge.toml")
        parts: list[object]
        if model:
            name = f"{model.id} (local{', a tiny model' * model.tiny})"
            parts = [prompts, model.fingerprint, model.dtype, model.context, self.engine.key(), model.system]
            parts += [model.template_args, model.thinking, model.format.key()]
        elif judge.kind == "openai":
            name = f"{judge.model or PAPER_JUDGE} ({'OpenAI-compatible server' if self.base_url else 'OpenAI'})"
            parts = [prompts, judge.model or PAPER_JUDGE, self.base_url, judge.window]
        elif judge.kind == "labels":
            if not (judge.file and judge.file.is_file()):
                raise CotdynError(f"The judge's sheet {judge.file} does not exist. Set `file` to a filled sheet.")
            name, parts = f"labels in {judge.file.name}", [file_digest(judge.file)]
        else:
            name, parts = "keyword (detects mentions only)", [{cue.id: cue.keywords for cue in self.experiment.cues}]
        return name, digest(VERSIONS["verdicts"], judge.kind, parts)

    def fingerprint(self) -> str:
        """Changes with anything that could change an output, cotdyn's own code included."""
        code = [
            file_digest(path) for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".html", ".js", ".css")
        ]
        data = [file_digest(path) for path in sorted([*SHIPPED.glob("published/*"), *SHIPPED.glob("prompts/*")])]
        settings = self.experiment.model_dump(mode="json", exclude={"models": True, "datasets": {"__all__": {"file"}}})
        models = [[model.model_dump(mode="json", exclude={"source"}), self.scopes(model)] for model in self.models]
        return digest(code, data, settings, models, self.narrowed, self.snapshots, self.judge_identity)

    @cached_property
    def _parser(self) -> list[str]:
        return [file_digest(PACKAGE / name) for name in PARSER]

    def _snapshot(self, dataset: Dataset) -> str:
        """Where its questions are kept. Both routes to a benchmark give the same, so --data is needed only once."""
        scope = snapshot_scope(dataset, self.options.data)
        if self.options.data and dataset.is_benchmark:
            self.stand_ins[snapshot_scope(dataset, None)] = scope
        stand_in = self.stand_ins.get(scope, scope)
        return stand_in if self.store.shards("questions", stand_in) else scope

    def _engine(self, computing: bool) -> EngineId:
        """This machine's, unless it cannot stand in for the one that made the records: then it only reads those."""
        fast = bool(self.previous and self.previous.engine.fast) if self.options.fast is None else self.options.fast
        own = _own_engine(self.experiment, self.options.engine, fast)
        earlier = replace(self.previous.engine, fast=fast) if self.previous else None
        if not earlier or earlier == own:
            return own
        lacks_gpu = earlier.device == "cuda" and not machine.has_cuda()
        if not self.options.engine and (not computing or lacks_gpu or not own.versions[own.name]):
            return earlier
        if self.options.engine == earlier.name and (not computing or not own.versions[own.name]):
            return earlier
        if computing and earlier.key() != own.key():
            say(f"Earlier records were made by {earlier}. They are kept, but this run, on {own}, makes its own.")
        return own

    def _judge_model(self, whole: Experiment) -> Resolved | None:
        judge = self.experiment.judge
        if judge.kind != "local":
            return None
        listed = [model for model in whole.models if judge.model in (None, model.id)]
        model = listed[0] if listed else Model(**experiments.model_entry({"source": judge.model}, Path()))
        return resolve(model, self.store, self.engine.device)


def _weights(model: Resolved) -> list[object]:
    return [model.fingerprint, model.dtype, model.context]


def _narrow(whole: Experiment, options: Options) -> tuple[Experiment, list[str]]:
    changes: dict[str, object] = {}
    narrowed = []
    for kind, names in (("model", options.models), ("dataset", options.datasets)):
        if names is not None:
            entries = getattr(whole, f"{kind}s")
            changes[f"{kind}s"] = chosen = experiments.select(entries, names, kind)
            if len(chosen) < len(entries):
                narrowed.append(f"{kind}s {', '.join(entry.id for entry in chosen)}")
    if options.limit not in (None, whole.limit):
        changes["limit"] = options.limit
        narrowed.append(f"limit {options.limit}")
    if options.seed is not None:
        changes["seed"] = options.seed
    if options.judge is not None:
        changes["judge"] = experiments.choose_judge(whole.judge, options.judge)
    return whole.model_copy(update=changes), narrowed


def _own_engine(experiment: Experiment, name: str | None, fast: bool) -> EngineId:
    device = "cuda" if experiment.gpu or machine.has_cuda() else "cpu"
    default = "vllm" if experiment.gpu or (device == "cuda" and machine.version("vllm")) else "transformers"
    return EngineId.here(name or experiment.engine or default, device, fast)
