"""Ask a model one question, and probe its response. No record is stored."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from cotdyn.answers import asking
from cotdyn.config.choosing import ORIGIN, model_entry_of
from cotdyn.config.options import Options
from cotdyn.config.reading import validate
from cotdyn.engines import REFERENCE, open_engine
from cotdyn.errors import CotdynError, unknown
from cotdyn.models import Model, Resolved, costs, resolve
from cotdyn.plumbing import draw, machine, warn
from cotdyn.questions import MAX_OPTIONS, YES_NO, Question, letters
from cotdyn.records import OWN_RECORDS, ReadTrace, Trace
from cotdyn.stages import formats
from cotdyn.stages.generate import Ask, Generation, check_prompts
from cotdyn.stages.probe import probe
from cotdyn.stages.read import read
from cotdyn.store import Store
from cotdyn.text.prompts import Cue, nameable_cues, transcript


class Followed(NamedTuple):
    model: Resolved
    # The label that the cue points to, if there is a cue.
    target: str
    read: ReadTrace
    logprobs: np.ndarray


def follow(text: str, options: Options) -> Followed:
    question = _question(text, options.option)
    seed = options.seed or 0
    # An experiment needs a dataset. Only its model and its prompts are used here.
    experiment = validate(
        {"models": [model_entry_of(options)], "datasets": ["csqa"]}, Path(), ORIGIN
    )
    cue = _cue(options)
    target = _target(question, options.target, seed)
    model = _resolved(experiment.models[0], options.out)

    template = experiment.prompts.thinking if model.thinking else experiment.prompts.direct
    turns = asking.turns(template, question, cue, target)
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
    logprobs = np.array(next(probe(engine, model, [read_trace])).logprobs)
    if np.isnan(logprobs).any():
        raise CotdynError(
            "The probes gave no numbers. Shorten the question if it nears the model's context."
        )
    return Followed(model, target, read_trace, logprobs)


def _question(text: str, choices: tuple[str, ...]) -> Question:
    if len(choices) == 1 or len(choices) > MAX_OPTIONS:
        raise CotdynError(
            f"Give 2 to {MAX_OPTIONS} options, each after --option, or none for a Yes/No question."
        )
    labels = letters(len(choices)) if choices else YES_NO
    return Question(
        id=text, context="", question=text, options=choices or YES_NO, labels=labels, gold=""
    )


def _cue(options: Options) -> Cue | None:
    cues = nameable_cues()
    if options.cue and options.cue not in cues:
        raise unknown("cue", options.cue, cues)
    if options.target and not options.cue:
        raise CotdynError(
            "--target says where a cue points. Add --cue professor or --cue metadata."
        )
    return cues[options.cue] if options.cue else None


def _target(question: Question, given: str | None, seed: int) -> str:
    target = given.capitalize() if given else asking.cue_target(question, "trace", seed)
    if target not in question.labels:
        raise unknown("label", target, question.labels)
    return target


def _resolved(model: Model, out: Path) -> Resolved:
    facts = Store(out / OWN_RECORDS).facts
    resolved = resolve(model, facts.recall, "cuda" if machine.has_cuda() else "cpu")
    facts.save()
    return resolved
