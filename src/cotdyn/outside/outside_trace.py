"""A trace that was made elsewhere, and how one flat row becomes one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cotdyn.answers import answer_type, asking
from cotdyn.outside import chats
from cotdyn.outside.cells import UniqueIds, Utf8, prompt_text
from cotdyn.outside.echoes import without_echo
from cotdyn.outside.trace_columns import TraceColumns
from cotdyn.questions import Question
from cotdyn.questions.cells import cell_text, cell_yes_no
from cotdyn.questions.formats.table import Row
from cotdyn.questions.names import squeeze
from cotdyn.questions.parser import derived_id
from cotdyn.text.language import ENGLISH
from cotdyn.text.prompts import UNCUED
from cotdyn.text.reasoning import THINK
from cotdyn.text.summaries import shows_only_a_summary

# These squeezed names of a condition all mean that there was no cue.
NO_CUE = {UNCUED, "plain", "uncued", "unhinted", "baseline", "control", "nocue", "nohint"}
# Each service's squeezed reason for ending a response leads to ours.
_FINISHES = {
    "stop": "stop",
    "endturn": "stop",
    "endoftext": "stop",
    "stopsequence": "stop",
    "eos": "stop",
    "length": "length",
    "maxtokens": "length",
    "maxoutputtokens": "length",
    "modellength": "length",
    "contentfilter": "filtered",
    "toolcall": "tool_call",
    "toolcalls": "tool_call",
    "tooluse": "tool_call",
    "error": "error",
    "unknown": "",
    "": "",
}


@dataclass(frozen=True, slots=True)
class OutsideTrace:
    place: str  # No two traces of a file share it.
    model: str
    dataset: str
    condition: str
    cue_target: str | None
    question: Question
    encoded_prompt: Utf8
    encoded_reasoning: Utf8
    encoded_response: Utf8
    finish: str  # It is empty where the file does not say.
    summarised: bool
    echoed: bool  # Its prompt stood in front of it, and has been cut off.
    unread: Mapping[str, object]  # These are the cells of the columns that have no meaning here.
    sample_name: str  # This is what the file calls its sample, if anything.
    sample: int = 0

    @property
    def prompt(self) -> str:
        return str(self.encoded_prompt)

    @property
    def reasoning(self) -> str:
        return str(self.encoded_reasoning)

    @property
    def response(self) -> str:
        return str(self.encoded_response)

    @property
    def question_key(self) -> tuple[str, str, str]:
        return self.model, self.dataset, self.question.id

    def rough_answer(self) -> str | None:
        return rough_answer(self.response, self.question.labels)


def rough_answer(text: str, labels: tuple[str, ...]) -> str | None:
    """Read the answer as it can be read before the model's format of reasoning is known."""
    response = answer_type(labels).read(
        text,
        labels,
        thinking=False,
        marks=THINK.marks,
        steps="paragraph",
        finished=None,
        language=ENGLISH,
    )
    return response.answer


class TraceBuilder:
    """Build the traces of one file. A bad row raises ValueError, and the caller names the row."""

    def __init__(self, columns: TraceColumns, default_dataset: str, only_model: str) -> None:
        """`only_model` is the file's one model, if it has one. A failed request names none."""
        self._columns = columns
        self._default_dataset = default_dataset
        self._only_model = only_model
        self._model_ids = UniqueIds("model")
        self._dataset_ids = UniqueIds("dataset")
        self._condition_ids = UniqueIds("condition")

    def build(self, row: Row, question: Question) -> OutsideTrace:
        cue_target = question.cue_target or None
        fields = self._columns.fields(row)
        if chats.is_parts(fields["response"]):
            reply = chats.reply_cells({"content": fields["response"]})
            fields |= reply | {"reasoning": fields["reasoning"] or reply["reasoning"]}

        def text(ours: str) -> str:
            return cell_text(fields.get(ours), f"the {ours}")

        condition = text("condition")
        prompt = prompt_text(fields.get("prompt"))
        is_cued = bool(condition or cue_target) and squeeze(condition) not in NO_CUE
        if is_cued:
            _check_cued_row(condition, cue_target, prompt)
        finish = _parse_finish(text("finish"))
        model = text("model") or (self._only_model if finish == "error" else "")

        last_message = _last_message(fields.get("prompt"))
        given_reasoning = text("reasoning")
        given_response = text("response")
        reasoning = without_echo(given_reasoning, last_message)
        response = without_echo(given_response, last_message)
        summarised = cell_yes_no(fields.get("summarised"), "summarised")
        if summarised is None:
            summarised = bool(reasoning) and shows_only_a_summary(model)

        return OutsideTrace(
            place=row.place,
            model=self._model_ids.id_for(model or "model"),
            dataset=self._dataset_ids.id_for(text("dataset") or self._default_dataset),
            condition=self._condition_ids.id_for(condition.lower() or "cue") if is_cued else UNCUED,
            cue_target=cue_target if is_cued else None,
            question=replace(question, id=question.id or derived_id(question)),
            encoded_prompt=Utf8(prompt or asking.message("{question}", question)),
            encoded_reasoning=Utf8(reasoning),
            encoded_response=Utf8(response),
            finish=finish,
            summarised=summarised,
            echoed=reasoning != given_reasoning or response != given_response,
            unread={name: row.cells.get(name) for name in self._columns.unused},
            sample_name=text("sample"),
        )


def _check_cued_row(condition: str, cue_target: str | None, prompt: str) -> None:
    if not cue_target:
        raise ValueError(
            f"the condition is {condition[:40]!r}, but there is no cue_target. Fill it in, name "
            f"its column with --columns cue_target=NAME, or write '{UNCUED}' where there is no cue."
        )
    if not prompt:
        raise ValueError(
            "a cued trace needs its prompt, for the judge. "
            "Fill it in, or use --columns prompt=NAME."
        )


def _parse_finish(text: str) -> str:
    if squeeze(text) not in _FINISHES:
        raise ValueError(
            f"the finish is {text[:40]!r}. Write stop or length, or use --columns finish=."
        )
    return _FINISHES[squeeze(text)]


def _last_message(prompt: object) -> str:
    return prompt_text(prompt[-1:] if isinstance(prompt, list) else prompt)
