"""Trajectories of open answers, on real GSM8K traces, against their token floor."""

import json
import random
from pathlib import Path

import cotdyn
from cotdyn.answers.number import near
from cotdyn.engines.whole_answers import AnswerTree
from cotdyn.questions import numbers
from cotdyn.records.probe import scored_answers
from cotdyn.text.probes import default_suffix, text_probes
from tests.benchmarks.measure import medians, row
from tests.benchmarks.probe import open_engine, plain
from tests.benchmarks.texts import SHARED

TRACES = 24


def traces(thinking):
    """Yields each trace's probes, with its answer, the gold and a cue's target. Its steps are lines."""
    lines = Path(SHARED, "responses/gsm8k.jsonl").read_text(encoding="utf-8").splitlines()
    for trace in map(json.loads, random.Random(0).sample(lines, TRACES)):
        read = cotdyn.parse_response(trace["response"], steps="line", answers="number")
        gold = numbers.parse(trace["answer"])
        answers = scored_answers(("<number>",), read.answer, read.written, [numbers.plain(gold), near(gold)[0]])
        prefix = f"<|im_start|>user\n{trace['question']}<|im_end|>\n<|im_start|>assistant\n"
        yield text_probes(prefix, read.cot, read.step_ends, thinking, default_suffix(thinking)), answers


def distinct_tokens(tree):
    """The floor: the tokens that are left when every shared start of the tree's sequences counts once."""
    sequences = [tree.tokens(branch) for branch in tree.branches]
    return len({tuple(tokens[:length]) for tokens in sequences for length in range(1, len(tokens) + 1)})


def against_floor(engine, thinking, repeats):
    cases = list(traces(thinking))

    def plan():
        return [AnswerTree(engine.tokenizer, str(i), *case, "number") for i, case in enumerate(cases)]

    def trajectories():
        planned = plan()
        for key, logprobs in engine.score(each.tree for each in planned):
            planned[int(key)].scores(logprobs)

    wholes = [probes.text + probes.cuts[-1].suffix for probes, _ in cases]
    length = sum(len(engine.tokenizer.encode(text)) for text in wholes)
    floor = sum(distinct_tokens(each.tree) for each in plan()) / length
    ours, theirs = medians(2 * repeats + 1, trajectories, lambda: plain(engine, wholes))
    detail = f"{ours:.2f} s / {theirs:.2f} s plain; {len(cases)} × {length // len(cases)} tokens; floor {floor:.2f}"
    what = f"Open answers{', thinking suffix' * thinking}: times the token floor"
    return row(what, ours / theirs / floor, "×", detail, at_most=1.15)


def rows(repeats):
    if not SHARED:
        yield "Open answers need real GSM8K traces: set COTDYN_TEST_DATA (docs/development.md)."
        return
    engine, name = open_engine()
    yield name
    for thinking in (False, True):
        yield against_floor(engine, thinking, repeats)
