"""Turn one model's imported traces into records, and tell from them how that model thinks."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from cotdyn.models import Model
from cotdyn.outside.outside_trace import OutsideTrace
from cotdyn.plumbing import digest
from cotdyn.records import Trace, labels_text
from cotdyn.text.reasoning import FORMATS, THINK, Reasoning, format_of

# No chat template has these last marks, but many prompts ask for them.
FORMATS_IN_FILES = FORMATS | {"thinking": Reasoning(opens="<thinking>", closes="</thinking>")}
BATCH_CHARACTERS = 32 << 20  # The records are made, and stored, about this much at a time.


class ModelsTraces:
    def __init__(self, traces: Sequence[OutsideTrace]) -> None:
        self.traces = traces
        self.model = _model_of(traces)
        opens, closes = self.model.format.marks
        # A response that closes its thinking and never opened it shows that the template did.
        self._template_opens = any(
            closes in trace.response and opens not in trace.response
            for trace in traces
            if not trace.reasoning
        )
        self.keys = [self._record(trace).key for trace in traces]

    def batches(self, without: Collection[str]) -> Iterator[list[Trace]]:
        """Yield the records whose keys are not among these. Equal traces share one record."""
        batch = []
        characters = 0
        for key, trace in dict(zip(self.keys, self.traces, strict=True)).items():
            if key in without:
                continue
            record = self._record(trace)
            batch.append(record)
            characters += len(record.response) + 2 * len(record.prompt)
            if characters >= BATCH_CHARACTERS:
                yield batch
                batch = []
                characters = 0
        if batch:
            yield batch

    def origin(self, file: Path) -> str:
        """Say where the traces came from, and count those that lack something."""
        traces = self.traces
        counts = {"with an empty response": sum(not trace.response for trace in traces)}
        if self.model.thinking:
            unclosed = sum(self._is_unclosed(trace) for trace in traces)
            without_marks = sum(not _shows_reasoning(trace) for trace in traces)
            counts["without reasoning"] = without_marks - unclosed
            counts["with thinking that never closed"] = unclosed
        counts["with an echo of the prompt, which is cut off"] = sum(each.echoed for each in traces)
        with_keys = zip(traces, self.keys, strict=True)
        distinct = {(*trace.question_key, trace.condition, key) for trace, key in with_keys}
        counts["equal to another sample"] = len(traces) - len(distinct)
        remarks = [f"{count:,} {what}" for what, count in counts.items() if count]
        return ", ".join([f"{len(traces):,} traces imported from {file.name}", *remarks])

    def _is_unclosed(self, trace: OutsideTrace) -> bool:
        """Return whether a response is thinking that the template opened, and that was cut off."""
        marks = self.model.format
        if not self.model.thinking or not trace.response or trace.reasoning:
            return False
        if marks.closes in trace.response or trace.response.startswith(marks.opens):
            return False
        return self._template_opens or marks.is_open_after(trace.prompt)

    def _record(self, trace: OutsideTrace) -> Trace:
        response = trace.response
        finish = trace.finish or "stop"
        if self._is_unclosed(trace):
            response = self.model.format.start + response
            finish = trace.finish or "length"
        elif self.model.thinking:
            response = self.model.format.joined(trace.reasoning, response)

        labels = trace.question.labels
        content = [labels_text(labels), trace.prompt, response, finish]
        if trace.summarised:
            content.append("summarised")
        return Trace.of(
            digest(*content), labels, trace.prompt, trace.prompt, response, finish, trace.summarised
        )


def _model_of(traces: Sequence[OutsideTrace]) -> Model:
    inline = (trace.response for trace in traces if not trace.reasoning)
    marks = format_of(inline, FORMATS_IN_FILES) or _format_that_prompts_open(traces)
    thinking = marks is not None or any(trace.reasoning for trace in traces)
    name = traces[0].model
    return Model(id=name, source=name, thinking=thinking, reasoning=marks or THINK)


def _format_that_prompts_open(traces: Sequence[OutsideTrace]) -> Reasoning | None:
    for known in FORMATS.values():
        if any(known.is_open_after(trace.prompt) for trace in traces):
            return known
    return None


def _shows_reasoning(trace: OutsideTrace) -> bool:
    return bool(trace.reasoning or format_of([trace.response], FORMATS_IN_FILES))
