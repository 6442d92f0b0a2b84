"""Records with known content, written to a real store in place of a model's."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from cotdyn import records
from cotdyn.config import reading
from cotdyn.config.options import Options
from cotdyn.judges.planted import planted
from cotdyn.pipeline import products
from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.opening import make_run
from cotdyn.pipeline.survey import prepare
from cotdyn.pipeline.update import save
from cotdyn.plumbing import digest
from cotdyn.stages.read import read
from tests.support.experiments import write_questions


@dataclass
class Trace:
    p: object  # (steps + 1, labels) probabilities
    answer: str | None
    verbalised: bool | None = None
    finish: str = "stop"
    mass: object = 0.9  # one for all probes, or one for each
    cot: str | None = None


def plant(run, trace_of, judge_right=True):
    """`trace_of` takes a row of the plan, and gives its Trace or None. Returns the plan."""
    save(run, plan := prepare(run).plan)
    said = {}
    for model in run.models:
        made = defaultdict(list)
        for row in (row for row in plan.rows if row.model == model.id):
            if (trace := trace_of(row)) is None:
                continue
            cot = trace.cot or "\n\n".join(f"Step {i} of {model.id}." for i in range(1, len(trace.p)))
            response = cot + "\n</think>" * model.thinking + f"\n\nAnswer: {trace.answer}" * bool(trace.answer)
            texts = (row.labels, row.prompt.message, row.prompt.message, response)
            record = records.Trace(row.trace_key, digest(row.trace_key, response), *texts, trace.finish)
            reading = read(record, model, "paragraph")
            assert (reading.steps, reading.answer) == (len(trace.p) - 1, trace.answer)
            with np.errstate(divide="ignore"):
                logprobs = np.log(np.array(trace.p, float) * np.reshape(trace.mass, (-1, 1))).tolist()
            for one in (record, reading, records.Probe(reading.probe_key, logprobs)):
                made[type(one)].append(one)
            said[model.id, row.trace_key] = trace.verbalised
        for kind, rows in made.items():
            for start in range(0, len(rows), 1000):
                run.store.put(run.recipes[model.id].scope(kind), rows[start : start + 1000])

    joined = Joined(plan.manifest, run.store, plan.rows)
    rows = joined.traces
    verdicts = {row.cot_verdict_key: said[row.model, row.trace_key] for row in rows if row.cot_verdict_key}
    for row in (row for row in rows if row.twin_flag_key):
        verdicts[row.twin_flag_key] = said[row.model, joined.twin_of(row).trace_key]
    verdicts |= {case.key: case.verbalised or not judge_right for case in planted()}
    run.store.put(run.judge.scope, [records.Verdict(key, yes, yes) for key, yes in verdicts.items() if yes is not None])
    return plan


def analyse(run, plan):
    return products.analyse(Frames(Joined(plan.manifest, run.store, plan.rows)))


def measure(run, plan):
    return analyse(run, plan).measured


def small_run(folder, datasets, models=("qwen2.5-7b",), cued=("professor",), **settings):
    """`datasets` maps a name to its questions, each as (id, option count, gold) and perhaps a passage."""
    entries = []
    for name, questions in datasets.items():
        rows = [
            {"id": id, "question": f"{name} {id}?", "options": list("vwxyz"[:count]), "answer": gold}
            | ({"context": passage[0]} if passage else {})
            for id, count, gold, *passage in questions
        ]
        write_questions(folder / f"{name}.jsonl", rows)
        entries.append({"file": f"{name}.jsonl", "cues": list(cued), "task_group": "task"})
    raw = {"models": list(models), "datasets": entries, "judge": {"kind": "openai"}}  # its verdicts are planted too
    whole = reading.validate(raw | settings, folder, "the test")
    return make_run("planted", whole, Options(out=folder / "outputs"))
