"""Generate the traces that are missing."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from cotdyn.engines.protocol import Engine, Request
from cotdyn.engines.trees import label_ids
from cotdyn.errors import CotdynError
from cotdyn.models.resolve import Resolved
from cotdyn.models.tokenizer import Tokenizer
from cotdyn.plumbing.hashing import digest
from cotdyn.stages.formats import in_generation_order
from cotdyn.store.store import Record
from cotdyn.text import contradictions
from cotdyn.text.probes import suffix_of

# Context kept free for the probe's suffix, and for a text that takes more tokens when it is encoded again.
PROBE_ROOM = 64


def check(tokenizer: Tokenizer, model: Resolved, rows: pd.DataFrame) -> None:
    """Refuses what this model would misread, before its weights load."""
    if fault := contradictions.of_prompt(tokenizer.chat("?", model), model):
        raise CotdynError(f"It is taken {'to think' if model.thinking else 'not to think'}, but {fault}.")
    for labels in rows.labels.unique():
        label_ids(tokenizer, suffix_of(model), labels.split())
    for token in [*tokenizer.control_tokens, *(model.format.marks if model.thinking else ())]:
        found = rows[rows.message.str.contains(token, regex=False)].drop_duplicates(["dataset", "question_id"])
        if len(found):
            names = ", ".join(f"'{row.question_id}' of {row.dataset}" for row in found.head(10).itertuples())
            raise CotdynError(
                f"The prompt of {len(found)} question(s) contains {token}, which {model.id} would read as a chat "
                f"control token: {names}. Remove that text, or the question."
            )


def generate(engine: Engine, model: Resolved, rows: pd.DataFrame) -> Iterator[Record]:
    """One trace record per row, as each finishes. `finish` is stop, length, budget, too_long or nan."""
    tokenizer = engine.tokenizer
    waiting = in_generation_order(rows).itertuples()
    started: dict[str, dict[str, Any]] = {}
    follow_ups: deque[Request] = deque()
    too_long: deque[Record] = deque()

    def room(tokens: list[int]) -> int:
        return engine.context - PROBE_ROOM - len(tokens)

    def pull() -> Request | None:
        if follow_ups:
            return follow_ups.popleft()
        for row in waiting:
            prompt = tokenizer.prompt(row.message, model)
            tokens = tokenizer.encode(prompt + model.opening)
            trace = {"key": row.trace_key, "labels": row.labels, "message": row.message, "prompt": prompt}
            if room(tokens) < 1:
                too_long.append(_record(trace | {"response": "", "finish": "too_long"}))
                continue
            started[row.trace_key] = trace | {"response": model.opening}
            budget = model.think_budget if model.thinking and model.think_budget else model.max_new_tokens
            limit = min(room(tokens), model.max_new_tokens, budget)
            return Request(row.trace_key, tokens, limit, model.temperature, model.top_p, row.seed)
        return None

    for request, tokens, finish in engine.generate(pull):
        trace = started[request.key]
        trace["response"] += tokenizer.decode(tokens, continuing=True)
        if model.thinking and model.think_budget and "finish" not in trace and finish != "nan":
            closed = model.format.closes in trace["response"]
            close = "" if closed else model.think_budget_close or model.format.end
            so_far = request.tokens + tokens + tokenizer.encode(close)
            limit = min(room(so_far), model.max_new_tokens - len(tokens))
            if limit > 0 and not (closed and finish == "stop"):
                trace["response"] += close
                trace["finish"] = "budget" if close and finish == "length" else None
                follow_ups.append(replace(request, tokens=so_far, max_tokens=limit, seed=request.seed ^ 1))
                continue
        yield _record(started.pop(request.key) | {"finish": trace.get("finish") or finish})
    yield from too_long


def _record(trace: Record) -> Record:
    return trace | {"digest": digest(trace["labels"], trace["message"], trace["prompt"], trace["response"])}
