"""The shipped pilot's traces, with their questions' text: real prompts, lengths and float32 probes of SmolLM3-3B."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import cotdyn
from cotdyn.engines.trees import build_tree
from cotdyn.models import Model, model_entry, resolve
from cotdyn.text.probes import text_probes
from tests.benchmarks.texts import SHARED

THINKING = "smollm3-3b"
NOT_RUN = "NOT RUN. It needs the questions' text, in the folder that COTDYN_TEST_DATA names."


@cache
def traces():
    with tempfile.TemporaryDirectory() as out:
        command = [Path(sys.executable).with_name("cotdyn"), "tables", "pilot", "--out", out]
        subprocess.run([*command, "--data", Path(SHARED, "benchmarks")], check=True, capture_output=True)
        return cotdyn.load(Path(out, "pilot"))


def model(**settings):
    entry = model_entry({"source": THINKING, "max_new_tokens": 2048, **settings}, Path())
    return resolve(Model(**entry), lambda key, find: find(), "cpu")


def of_questions(count):
    """The first thinking trace in each condition, for a seeded sample of the questions."""
    rows = traces().query("model == @THINKING and sample == 0")
    chosen = rows.question_id.drop_duplicates().sort_values().sample(count, random_state=0)
    return rows[rows.question_id.isin(chosen)]


def message(trace):
    return trace.prompt.rpartition("<|im_start|>user\n")[2].partition("<|im_end|>")[0]


def tree(tokenizer, trace, probes=None):
    """The trace's first `probes` probes, or all of them."""
    step_ends = list(trace.step_ends) if probes is None else list(trace.step_ends)[: probes - 1]
    texts = text_probes(trace.probe_prefix, trace.cot, step_ends, trace.model == THINKING, trace.probe_suffix)
    return build_tree(tokenizer, str(trace.Index), texts, trace.labels)
