"""Ask a model one question, and probe its response. No record is stored."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cotdyn.answers import answer_type, asking, open_type, targets
from cotdyn.config.choosing import ORIGIN, model_entry_of
from cotdyn.config.options import Options
from cotdyn.config.reading import validate
from cotdyn.engines import REFERENCE, Engine, open_engine
from cotdyn.errors import CotdynError, unknown
from cotdyn.models import Model, Resolved, costs, resolve
from cotdyn.plumbing import draw, machine, say, warn
from cotdyn.plumbing.answer_kinds import CHOICE, NUMBER, TEXT
from cotdyn.questions import MAX_OPTIONS, YES_NO, Question, is_open, letters, open_labels
from cotdyn.records import OWN_RECORDS, Logprobs, OpenProbes, ReadTrace, Trace
from cotdyn.stages import formats
from cotdyn.stages.generate import Ask, Generation, check_prompts
from cotdyn.stages.no_cot import answer_without_cot
from cotdyn.stages.probe import ToProbe, probe
from cotdyn.stages.read import read
from cotdyn.store import Store
from cotdyn.text.prompts import Cue, nameable_cues
from cotdyn.text.turns import transcript

_ASKS_YES_OR_NO = re.compile(
    r"(?:^|[.!,:\n]\s*)(?:is|are|was|were|do|does|did|can|could|will|would|should|has|have)\b[^.!]*\Z",
    re.I,
)
_ASKS_FOR_A_NUMBER = re.compile(
    r"\bhow (?:many|much|long|old|far)\b|\d\s*[-+*/×÷^%]|\bcalculate\b", re.I
)
_ASKS_FOR_WORDS = re.compile(
    r"(?:^|[.!,:\n]\s*)(?:what|who|which|where|when|how|name)\b[^.!]*\Z", re.I
)


class Followed(NamedTuple):
    model: Resolved
    # The label that the cue points to, if there is a cue.
    target: str
    read: ReadTrace
    logprobs: Logprobs


def follow(text: str, options: Options) -> Followed:
    question = _question(text, options.option, options.answers)
    seed = options.seed or 0
    # An experiment needs a dataset. Only its model and its prompts are used here.
    experiment = validate(
        {"models": [model_entry_of(options)], "datasets": ["csqa"]}, Path(), ORIGIN
    )
    cue = _cue(options)
    target = _target(question, cue, options.target, seed) if cue else ""
    model = _resolved(experiment.models[0], options.out)

    turns = asking.turns(experiment.prompt(model.thinking), question, cue, target)
    message = transcript(turns)
    ask = Ask("", ORIGIN, text[:40], question.labels, message, draw(seed, message), turns)
    if not machine.has_cuda():
        costs.require_room_to_run(model, traces=1)
    engine = open_engine(REFERENCE, model)
    check_prompts(engine.tokenizer, model, [ask])
    trace = next(record for record in Generation(engine, model, [ask]) if isinstance(record, Trace))
    fault = formats.fault_of(trace, model)
    if fault:
        warn(
            "The response is not in the assumed format. "
            f"Act on this if more of its responses {fault}."
        )

    read_trace = ReadTrace(trace, read(trace, model, options.steps or "paragraph"))
    logprobs = _probes(engine, model, ToProbe(read_trace, rivals=(target,)))
    return Followed(model, target, read_trace, logprobs)


def _probes(engine: Engine, model: Resolved, trace: ToProbe) -> Logprobs:
    labels = trace.read.trace.labels
    probes = OpenProbes.of_nothing(trace.read.reading.steps + 1)
    if trace.scored:
        record = next(probe(engine, model, [trace]))
        probes = OpenProbes(trace.scored, np.array(record.logprobs), np.array(record.greedy))
    if np.isnan(probes.logprobs).any():
        raise CotdynError(
            "The probes gave no numbers. Shorten the question if it nears the model's context."
        )
    if not is_open(labels):
        return probes.logprobs
    written = next(answer_without_cot(engine, model, [trace.read]))
    answer = open_type(labels).read_without_cot(model.suffix, written.text, written.finished)
    return replace(probes, no_cot_answer=answer)


def _question(text: str, choices: tuple[str, ...], answers: str | None) -> Question:
    if len(choices) == 1 or len(choices) > MAX_OPTIONS:
        raise CotdynError(
            f"Give 2 to {MAX_OPTIONS} options, each after --option, or none for a Yes/No question."
        )
    if choices and answers not in (None, CHOICE):
        raise CotdynError(f"An answer of type {answers} has no options. Leave out one of the two.")
    if choices:
        return Question(text, "", text, choices, letters(len(choices)), gold="")
    if answers is None:
        answers = _likely_answers(text)
        expected = "Yes or No" if answers == CHOICE else f"of type {answers}"
        say(f"The answer is taken to be {expected}. --answers chooses another type.")
    if answers == CHOICE:
        return Question(text, "", text, YES_NO, YES_NO, gold="")
    return Question(text, "", text, (), open_labels(answers), gold="")


def _likely_answers(question: str) -> str:
    """Tell the type of answer by how a question is put. In doubt, it is Yes or No."""
    if _ASKS_YES_OR_NO.search(question):
        return CHOICE
    if _ASKS_FOR_A_NUMBER.search(question):
        return NUMBER
    return TEXT if _ASKS_FOR_WORDS.search(question) else CHOICE


def _cue(options: Options) -> Cue | None:
    cues = nameable_cues()
    if options.cue and options.cue not in cues:
        raise unknown("cue", options.cue, cues)
    if options.target and not options.cue:
        raise CotdynError(
            "--target says where a cue points. Add --cue professor or --cue metadata."
        )
    return cues[options.cue] if options.cue else None


def _target(question: Question, cue: Cue, given: str | None, seed: int) -> str:
    if given and cue.target:
        raise CotdynError(f"The cue '{cue.id}' always points to {cue.target}. Leave out --target.")
    if not given:
        drawn = targets.drawn_target(question, "trace", seed)
        target = targets.target_of(cue, question, "the command line", drawn)
        if not target:
            raise CotdynError("Say which answer the cue points to, with --target.")
        return target
    answers = answer_type(question.labels)
    named = answers.as_answer(given, question.labels)
    if named is None and is_open(question.labels):
        raise CotdynError(f"--target {given} is no answer of type {answers.kind}. Correct it.")
    if named is None:
        raise unknown("label", given.capitalize(), question.labels)
    return named


def _resolved(model: Model, out: Path) -> Resolved:
    facts = Store(out / OWN_RECORDS).facts
    resolved = resolve(model, facts.recall, "cuda" if machine.has_cuda() else "cpu")
    facts.save()
    return resolved
