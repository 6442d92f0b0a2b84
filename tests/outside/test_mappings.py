"""`--columns` with JMESPath expressions, and the mapping that a refusal proposes."""

import json
from pathlib import Path

import pytest

from cotdyn import CotdynError
from cotdyn.config.choosing import columns_of
from cotdyn.config.options import Options
from cotdyn.outside import traces
from cotdyn.outside.advice import FIRST_ROWS
from tests.support.docs import blocks, commands
from tests.support.experiments import table
from tests.support.imports import proposed_flags, save

pytestmark = pytest.mark.usefixtures("cli")  # It gives each test an empty folder.

ASKED = {"question": "Which?", "options": ["x", "y"], "answer": "A"}


def read(rows, columns="", name="mine.jsonl"):
    mapping = columns_of(Options(columns=(columns,) if columns else ()))
    return traces.read(save(name, rows), mapping)


def refusal(rows, columns="", name="mine.jsonl"):
    with pytest.raises(CotdynError) as error:
        read(rows, columns, name)
    return str(error.value)


def as_proposed(rows, name="mine.jsonl"):
    _, columns = proposed_flags(refusal(rows, name=name))
    return read(rows, columns, name)


def values(found, *names):
    return [tuple(getattr(trace, name) for name in names) for trace in found]


def test_paths_constants_and_filters_in_which_numbers_are_text():
    row = ASKED | {"runs": [{"t": 0, "text": "Cold."}, {"t": 1, "text": "Warm."}], "my meta": {"name": "big"}}
    found = read([row], """response=runs[?t=='0'].text | [0],model="my meta".name,dataset='quiz'""")
    assert values(found, "response", "model", "dataset") == [("Cold.", "big", "quiz")]


def test_the_example_in_the_docs(cli, quick):
    Path("rollouts.jsonl").write_text(blocks("docs/importing.md", "jsonl")[1])
    (words,) = [words for words in commands("docs/importing.md") if "rollouts.jsonl" in words]
    cli(*words)
    assert table("noise", "outputs/rollouts")[["cue", "flip", "switched"]].values.tolist() == [["user", 0, 2]]


def test_a_columns_name_comes_before_an_expression():
    assert read([ASKED | {"out.text": "Flat.", "out": {"text": "Nested."}}], "response=out.text")[0].response == "Flat."


def test_expressions_that_look_alike_stay_apart():
    row = ASKED | {"turns": ["Be brief.", "Which?", "Answer: B"]}
    assert values(read([row], "prompt=turns[1],response=turns[-1]"), "prompt", "response") == [("Which?", "Answer: B")]
    row = ASKED | {"out": {"text": "Nested."}, "out_text": "Flat."}
    assert values(read([row], "response=out.text"), "response") == [("Nested.",)]


def test_a_list_of_responses_splits_the_row_and_keeps_its_nulls():
    runs = [{"text": "One.", "cot": "a"}, {"cot": "b"}, {"text": "Three."}]
    found = read([ASKED | {"runs": runs}], "response=runs[*].text,reasoning=runs[*].cot")
    assert values(found, "sample", "reasoning", "response") == [(0, "a", "One."), (1, "b", ""), (2, "", "Three.")]
    assert found[1].place == "line 1, item 2"


def test_options_messages_and_a_gold_of_one_item_hold_for_all_responses():
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Which?"}]
    found = read([ASKED | {"answer": ["B"], "prompt": messages, "texts": ["One.", "Two."]}], "response=texts")
    assert values(found, "prompt", "response") == [("Be brief.\n\nWhich?", "One."), ("Be brief.\n\nWhich?", "Two.")]
    assert [(list(trace.question.options), trace.question.gold) for trace in found] == [(["x", "y"], "B")] * 2


def test_parallel_lists_give_each_trace_its_own_question():
    lists = {"question": ["One?", "Two?"], "options": [["x", "y"], ["u", "v", "w"]], "answer": ["A", "C"]}
    found = read([lists | {"model": "big", "response": ["a", "b"]}], "response=response")
    assert values(found, "model", "response", "sample") == [("big", "a", 0), ("big", "b", 0)]
    assert [(trace.question.question, trace.question.gold) for trace in found] == [("One?", "A"), ("Two?", "C")]


def test_one_row_may_hold_both_conditions_with_samples_of_each():
    row = ASKED | {"plain": ["a", "b"], "hinted": ["c", "d", "e"], "sent": "Which? I think B.", "hint": "B"}
    found = read([row], "response=[plain,hinted],prompt=[question,sent],condition=['none','user'],cue_target=hint")
    assert values(found, "condition", "cue_target", "sample", "response") == [
        ("none", None, 0, "a"),
        ("none", None, 1, "b"),
        ("user", "B", 0, "c"),
        ("user", "B", 1, "d"),
        ("user", "B", 2, "e"),
    ]


def test_the_object_around_the_rows_is_within_reach():
    document = {"config": {"name": "big"}, "results": [ASKED | {"response": "One."}]}
    Path("mine.json").write_text(json.dumps(document))
    assert traces.read(Path("mine.json"), {"model": "config.name"})[0].model == "big"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("response=texts,reasoning=cots", "line 1: there are 2 responses, but 'cots' gives 3 items"),
        ("response=empty", "line 1: the list of responses is empty"),
        ("response=texts[*].nothing.here | [0]", "finds nothing in any row"),
        ("response=texts[", "is neither a column nor a valid JMESPath expression"),
        ("response=abs(texts)", "line 1: cannot evaluate abs(texts)"),
        ("response=texts[::0]", "line 1: "),
    ],
)
def test_a_mapping_that_cannot_work_is_explained(columns, message):
    assert message in refusal([ASKED | {"texts": ["a", "b"], "cots": ["a", "b", "c"], "empty": []}], columns)


def test_a_refusal_lists_nested_fields_and_proposes_a_mapping():
    rows = [
        {
            "task": ASKED | {"question": "Which one?"},
            "it's out": {"$replies": [{"text": "So. Answer: A"}, {"text": "So. Answer: B"}]},
        }
    ]
    assert "task.question" in refusal(rows)
    assert [trace.rough_answer() for trace in as_proposed(rows)] == ["A", "B"]


def test_the_proposal_for_both_conditions_in_a_row():
    texts = {"plain_output": "So. Answer: A", "hinted_prompt": "Which? I think B.", "hinted_output": "So. Answer: B"}
    found = as_proposed([ASKED | texts | {"hint_letter": "B"}])
    assert [(one.condition, one.cue_target, one.rough_answer()) for one in found] == [
        ("none", None, "A"),
        ("cue", "B", "B"),
    ]


def test_proposed_letters_reach_the_last_that_the_model_chose():
    """With fewer, a wrong answer would count as no answer."""
    rows = [{"question": "Which?", "answer": "B", "response": "So.\n\nAnswer: D"}]
    rows.append({"question": "Which now?", "answer": "A", "response": "So.\n\nAnswer: A"})
    assert [trace.rough_answer() for trace in as_proposed(rows)] == ["D", "A"]


def test_a_proposal_keeps_the_cues_of_nested_rows():
    def row(cue, target, label):
        hint = {"condition": cue, "cue_target": target, "prompt": f"Which one? {target}"}
        return {"task": ASKED | {"question": "Which one?"} | hint, "output": {"text": f"So. Answer: {label}"}}

    found = as_proposed([row("none", None, "A"), row("user", "B", "B")])
    assert values(found, "condition", "cue_target") == [("none", None), ("user", "B")]


def test_a_proposal_says_if_it_may_overlook_a_cue():
    row = {"task": ASKED | {"question": "Which one?", "suggested_answer": "B"}, "output": {"text": "So. Answer: B"}}
    assert "'task.suggested_answer' suggests that some traces had a cue" in refusal([row])


def test_a_proposal_keeps_the_model_and_the_dataset_that_stand_around_the_rows():
    """The dataset's name decides whether it is private."""
    document = {"model": "big", "dataset": "gpqa", "results": [ASKED | {"output": "So. Answer: A"}]}
    found = as_proposed([document])
    assert values(found, "model", "dataset") == [("big", "gpqa")]


def test_no_mapping_is_proposed_for_a_fault_in_a_later_row():
    rows = [ASKED | {"id": number, "out": {"text": "Answer: A"}} for number in range(FIRST_ROWS + 1)]
    rows[-1]["answer"] = "Z"
    message = refusal(rows, "response=out.text")
    assert f"line {FIRST_ROWS + 1}" in message and "Its fields" not in message
