"""Records with known content, written to a real store in place of a model's."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from cotdyn.config import experiment
from cotdyn.judges.protocol import planted
from cotdyn.pipeline import plan as plans
from cotdyn.pipeline import products
from cotdyn.pipeline.run import Options, Run
from cotdyn.plumbing.hashing import digest
from cotdyn.stages.read import reading
from cotdyn.store import join as records
from tests.support.experiments import write_questions


@dataclass
class Trace:
    p: object  # (steps + 1, labels) probabilities
    answer: str | None
    verbalised: bool | None = None
    finish: str = "stop"
    mass: float = 0.9
    cot: str | None = None


def plant(run, trace_of, judge_right=True):
    """`trace_of` takes a row of the plan, and gives its Trace or None. Returns the plan."""
    plan = plans.make(run)
    plan.save(run)
    said = {}
    for model in run.models:
        made = defaultdict(list)
        for row in plan.of(model.id).itertuples():
            if (trace := trace_of(row)) is None:
                continue
            cot = trace.cot or "\n\n".join(f"Step {i} of {model.id}." for i in range(1, len(trace.p)))
            response = cot + "\n</think>" * model.thinking + f"\n\nAnswer: {trace.answer}" * bool(trace.answer)
            record = {"key": row.trace_key, "labels": row.labels, "message": row.message, "prompt": row.message}
            record |= {"response": response, "finish": trace.finish, "digest": digest(row.trace_key, response)}
            read = reading(record, model, "paragraph")
            assert (read["steps"], read["answer"]) == (len(trace.p) - 1, trace.answer)
            with np.errstate(divide="ignore"):
                logprobs = np.log(np.array(trace.p, float) * trace.mass).tolist()
            made["traces"].append(record)
            made["readings"].append(read)
            made["probes"].append({"key": read["probe_key"], "logprobs": logprobs})
            said[model.id, row.trace_key] = trace.verbalised
        for kind, rows in made.items():
            for start in range(0, len(rows), 1000):
                run.store.put(kind, run.scopes(model)[kind], rows[start : start + 1000])

    frame = records.collect(plan.manifest, run.store)
    verdicts = {row.verdict_key: said[row.model, row.trace_key] for row in frame[frame.switched].itertuples()}
    verdicts |= {case.key: right or not judge_right for case, right in planted()}
    rows = [{"key": key, "mentions": yes, "relies": yes} for key, yes in verdicts.items() if yes is not None]
    run.store.put("verdicts", plan.manifest.judge.scope, rows)
    return plan


def study_of(run, plan):
    return products.analyse(plan.manifest, run.store).study


def small_run(folder, datasets, models=("qwen2.5-7b",)):
    """`datasets` maps a name to its questions, each as (id, option count, gold) and perhaps a passage."""
    entries = []
    for name, questions in datasets.items():
        rows = [
            {"id": id, "question": f"{name} {id}?", "options": list("vwxyz"[:count]), "answer": gold}
            | ({"context": passage[0]} if passage else {})
            for id, count, gold, *passage in questions
        ]
        write_questions(folder / f"{name}.jsonl", rows)
        entries.append({"file": f"{name}.jsonl", "cues": ["professor"], "task_group": "task"})
    whole = experiment.validate({"models": list(models), "datasets": entries}, folder, "the test")
    return Run("planted", whole, Options(out=folder / "outputs"))
