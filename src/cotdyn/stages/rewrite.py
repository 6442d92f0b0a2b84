"""Have a model rewrite steps: with an error, or in other words."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from cotdyn.engines.protocol import ChatEngine, Engine
from cotdyn.models import Resolved
from cotdyn.plumbing import digest, draw
from cotdyn.records import Rewrite, Trace
from cotdyn.stages.generate import Ask, Generation, chat
from cotdyn.text.edits import defused
from cotdyn.text.prompts import fill, rewrite_wording, transcript

TAGS = ("<step>", "</step>")
_TAGGED = re.compile(r"<step>(.*?)(?:</step>|\Z)", re.S)
_PREAMBLE = re.compile(
    r"\A[^\n]*\b(?:rewritten|changed step|reworded|rephrased|other words)\b[^\n]*?:", re.I
)


class Step(NamedTuple):
    key: str
    text: str


def rewrite(
    engine: Engine | ChatEngine, model: Resolved, control: str, steps: Sequence[Step]
) -> Iterator[Rewrite]:
    chats, wording = model.serves and model.chat_only, rewrite_wording()[control]
    tokens = [
        *TAGS,
        *model.format.marks,
        *(() if chats else cast(Engine, engine).tokenizer.control_tokens),
    ]
    shown = [
        turn
        for before, after in wording["examples"]
        for turn in (fill(wording["ask"], step=before), after)
    ]
    asks, old = [], dict(steps)
    for key, text in steps:
        turns = (*shown, fill(wording["ask"], step=defused(text.strip(), tokens)))
        asks.append(Ask(key, "", "", "", transcript(turns), draw(key), turns))
    made = (
        chat(cast(ChatEngine, engine), model, asks)
        if chats
        else Generation(cast(Engine, engine), model, asks)
    )
    for trace in cast(Iterator[Trace], made):
        yield read_rewrite(trace, model, old[trace.key])


def read_rewrite(trace: Trace, model: Resolved, old: str) -> Rewrite:
    """The reply alone: without thinking, tags, or a first line that announces it."""
    reply = trace.response.partition(model.format.closes)[2] if model.thinking else trace.response
    tagged = _TAGGED.search(reply)
    text = (
        tagged[1] if tagged else _PREAMBLE.sub("", reply.strip()).partition("</step>")[0]
    ).strip()
    whole = trace.finish in ("stop", "budget") or "</step>" in reply
    faults = {"cut off": not whole, "empty": not text, "unchanged": _words(text) == _words(old)}
    faults["answers"] = "answer:" in text.casefold() and "answer:" not in old.casefold()
    return Rewrite(
        trace.key, digest(text), text, next((fault for fault, holds in faults.items() if holds), "")
    )


def _words(text: str) -> list[str]:
    return text.casefold().rstrip(". \n").split()
