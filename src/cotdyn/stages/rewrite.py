"""Have a model rewrite steps of a CoT, as a control's section of `rewrite.toml` asks."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from cotdyn.engines.protocol import ChatEngine, Engine
from cotdyn.models import Resolved
from cotdyn.plumbing import digest, draw
from cotdyn.plumbing.progress import Gauge
from cotdyn.records import Rewrite, Trace
from cotdyn.records.reading import FINISHED
from cotdyn.stages.generate import Ask, Generation, chat
from cotdyn.text.edits import break_control_tokens
from cotdyn.text.prompts import fill, rewrite_wording
from cotdyn.text.turns import alternating, transcript

OPENING_TAG = "<step>"
CLOSING_TAG = "</step>"
_TAGGED = re.compile(r"<step>(.*?)(?:</step>|\Z)", re.S)
# A first line that only announces the rewrite, such as "Here is the rewritten step:".
_PREAMBLE = re.compile(
    r"\A[^\n]*\b(?:rewritten|changed step|reworded|rephrased|other words)\b[^\n]*?:", re.I
)


class Step(NamedTuple):
    key: str
    text: str


def rewrite(
    engine: Engine | ChatEngine, model: Resolved, control: str, steps: Sequence[Step]
) -> tuple[Iterator[Rewrite], Gauge | None]:
    """Return the rewrites, which are computed as they are taken, and a gauge of that work."""
    gauge = None
    special = [OPENING_TAG, CLOSING_TAG, *model.format.marks]
    if model.only_chats:
        replies = chat(cast(ChatEngine, engine), model, _asks(control, steps, special))
    else:
        local = cast(Engine, engine)
        special.extend(local.tokenizer.control_tokens)
        generation = Generation(local, model, _asks(control, steps, special))
        replies = (record for record in generation if isinstance(record, Trace))
        gauge = generation.forecast
    originals = {step.key: step.text for step in steps}
    return (read_rewrite(reply, model, originals[reply.key]) for reply in replies), gauge


def read_rewrite(trace: Trace, model: Resolved, original: str) -> Rewrite:
    """Return the new step alone, without thinking, tags, or a first line that announces it."""
    reply = trace.response
    if model.thinking:
        reply = reply.partition(model.format.closes)[2]
    tagged = _TAGGED.search(reply)
    text = tagged[1] if tagged else _PREAMBLE.sub("", reply.strip()).partition(CLOSING_TAG)[0]
    text = text.strip()
    is_whole = trace.finish in FINISHED or CLOSING_TAG in reply
    return Rewrite(trace.key, digest(text), text, _fault(text, original, is_whole))


def _asks(control: str, steps: Sequence[Step], special: Sequence[str]) -> list[Ask]:
    """Ask for each step after the worked examples. `special` texts in a step must stay text."""
    wording = rewrite_wording()[control]
    examples = []
    for before, after in wording["examples"]:
        examples.extend([fill(wording["ask"], step=before), after])
    asks = []
    for step in steps:
        request = fill(wording["ask"], step=break_control_tokens(step.text.strip(), special))
        turns = alternating([*examples, request])
        asks.append(Ask(step.key, "", "", (), transcript(turns), draw(step.key), turns))
    return asks


def _fault(text: str, original: str, is_whole: bool) -> str:
    if not is_whole:
        return "cut off"
    if not text:
        return "empty"
    if _words(text) == _words(original):
        return "unchanged"
    if "answer:" in text.casefold() and "answer:" not in original.casefold():
        return "answers"
    return ""


def _words(text: str) -> list[str]:
    return text.casefold().rstrip(". \n").split()
