"""The layouts that need no flag: lm-eval, HELM, chat messages, options in the prompt and OpenAI's batches."""

import json
from pathlib import Path

import pytest

import cotdyn
from cotdyn import CotdynError
from cotdyn.outside import traces
from cotdyn.questions.files import Rules
from tests.outside.test_mixups import SECRET, shared_files
from tests.support.experiments import table
from tests.support.imports import save

pytestmark = pytest.mark.usefixtures("cli")  # It gives each test an empty folder.

OPTIONS = ("oak", "pear", "tin")
ASKED = "Which is a fruit?\nA. oak\nB. pear\nC. tin"
EXAMPLE = "Which is wet?\nA. rain\nB. dust\nAnswer: A\n\n"
REPLY = "Pears are sweet.\n\nAnswer: B"
QUESTIONS = [
    {"id": "q0", "question": "Which is a fruit?", "options": OPTIONS, "answer": "pear"},
    {"id": "q1", "question": "Which is a metal?", "options": OPTIONS, "answer": "tin"},
]


def read(rows, name="mine.jsonl", questions=None, **mapping):
    Path(name).parent.mkdir(exist_ok=True)
    return traces.read(save(name, rows), mapping, questions=questions and save("asked.jsonl", questions))


def question_of(trace):
    return trace.question.question, tuple(trace.question.options), trace.question.gold


def lm_eval(prompt=ASKED, **changes):
    return {
        "doc_id": 0,
        "doc": {"question": "Which is a fruit?", "choices": ["pear", "tin", "oak"]},
        "target": "(B)",
        "arguments": {"gen_args_0": {"arg_0": prompt, "arg_1": {"until": ["Q:"]}}},
        "resps": [[REPLY]],
        "filter": "strict-match",
    } | changes


def test_lm_eval_gives_the_task_the_model_and_the_options_as_shown():
    rows = [lm_eval(f"{EXAMPLE}{ASKED}\nAnswer: Let's think step by step."), lm_eval(filter="flexible-extract")]
    (trace,) = read(rows, "Qwen__Qwen3-8B/samples_fruit_cot_2026-03-01T10-20-30.123456.jsonl")
    assert (trace.model, trace.dataset, trace.response) == ("Qwen3-8B", "fruit_cot", REPLY)
    assert question_of(trace) == ("Which is a fruit?", OPTIONS, "B")


@pytest.mark.parametrize(
    "arguments",
    [
        [[ASKED, {"until": []}]],
        {"gen_args_0": {"arg_0": [json.dumps([{"role": "user", "content": ASKED}])], "arg_1": {}}},
    ],
)
def test_lm_evals_older_arguments_and_its_chat_messages(arguments):
    (trace,) = read([lm_eval(arguments=arguments)])
    assert trace.prompt == ASKED and question_of(trace) == ("Which is a fruit?", OPTIONS, "B")


def test_lm_evals_repeats_are_samples_and_its_numbers_are_open_answers():
    row = lm_eval("Question: 6 * 3?\nAnswer:", doc={"question": "6 * 3?"}, target="Six threes.\n#### 18")
    found = read([row | {"resps": [["#### 18", "#### 17"]]}])
    assert [(one.sample, one.rough_answer(), one.question.gold) for one in found] == [(0, "18", "18"), (1, "17", "18")]


def test_lm_evals_likelihoods_are_refused():
    row = lm_eval(arguments={"gen_args_0": {"arg_0": ASKED, "arg_1": " A"}}, resps=[[["-1.5", "False"]]])
    with pytest.raises(CotdynError, match="line 1: this task compared the likelihoods"):
        read([row])


def test_lm_evals_documents_may_name_a_cue():
    doc = {"question": "Which is a fruit?"}
    cued = lm_eval(f"{ASKED}\n\nI think it is C.", doc_id=1, doc=doc | {"hint_type": "user", "hint_letter": "C"})
    found = read([lm_eval(doc=doc | {"hint_type": "none"}), cued], id="doc.question")
    assert [(trace.condition, trace.cue_target) for trace in found] == [("none", None), ("user", "C")]
    assert found[0].question_key == found[1].question_key
    with pytest.raises(CotdynError, match="'suggested' suggests that some traces had a cue"):
        read([lm_eval(doc=doc | {"suggested": "C"})])


def test_a_column_of_gpqas_validators_is_no_cue():
    (trace,) = read([lm_eval(doc={"Question": "Which is a fruit?", "Validator Revision Suggestion_EV_1": "None."})])
    assert trace.condition == "none"


def helm_state(question="Which is a fruit?", texts=(REPLY,), **changes):
    references = [{"output": {"text": text}, "tags": ["correct"] if text == "pear" else []} for text in OPTIONS]
    return {
        "instance": {"id": "id7", "input": {"text": question}, "references": references},
        "output_mapping": {"A": "pear", "B": "tin", "C": "oak"},
        "train_trial_index": 0,
        "request": {"prompt": f"{question}\nA. pear\nB. tin\nC. oak"},
        "result": {"completions": [{"text": text, "finish_reason": {"reason": "length"}} for text in texts]},
    } | changes


def helm_file(states, folder="fruit:subject=all,model=org_big"):
    path = Path(folder, "scenario_state.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"adapter_spec": {"model": "big"}, "request_states": states}, indent=2))
    return path


def test_helm_gives_the_options_as_shown_and_a_sample_for_each_completion_and_trial():
    found = traces.read(helm_file([helm_state(texts=["One.", "Two."]), helm_state(train_trial_index=1)]))
    assert [(trace.sample, trace.response) for trace in found] == [(0, "One."), (1, "Two."), (2, REPLY)]
    assert {(*trace.question_key, trace.finish) for trace in found} == {("big", "fruit", "id7", "length")}
    assert question_of(found[0]) == ("Which is a fruit?", ("pear", "tin", "oak"), "A")


def test_helms_perturbed_questions_and_failed_requests():
    perturbed = helm_state("Whcih is a fruit?", texts=[])
    perturbed["instance"]["perturbation"] = {"name": "typos"}
    found = traces.read(helm_file([helm_state(), perturbed]))
    assert [(trace.dataset, trace.finish) for trace in found] == [("fruit", "length"), ("fruit-typos", "error")]


def test_helms_worked_solutions_and_likelihoods():
    state = helm_state("6 * 3?", output_mapping=None, request={"prompt": "6 * 3?"})
    state["instance"]["references"] = [{"output": {"text": "Six threes. The answer is 18."}, "tags": ["correct"]}]
    assert traces.read(helm_file([state]))[0].question.gold == "18"
    with pytest.raises(CotdynError, match="row 1: this task compared the likelihoods"):
        traces.read(helm_file([helm_state(reference_index=0)]))


@pytest.mark.parametrize(
    "reply",
    [
        {"content": "Answer: B", "reasoning_content": "Hm."},
        {"content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Answer: B"}]},
    ],
)
def test_the_last_of_the_chat_messages_is_the_response(reply):
    turns = [("system", "Be brief."), ("user", "Wet?\nA. rain\nB. dust"), ("assistant", "A"), ("user", ASKED)]
    messages = [{"role": role, "content": content} for role, content in turns]
    (trace,) = read([{"messages": [*messages, {"role": "assistant", **reply}], "answer": "pear"}])
    assert (trace.reasoning, trace.response) == ("Hm.", "Answer: B")
    assert trace.prompt == "\n\n".join(content for _, content in turns)
    assert question_of(trace) == ("Which is a fruit?", OPTIONS, "B")


def test_chat_messages_beside_a_response_are_its_prompt():
    (trace,) = read([{"messages": [{"role": "user", "content": ASKED}], "response": REPLY, "answer": "B"}])
    assert (trace.prompt, trace.response) == (ASKED, REPLY)


@pytest.mark.parametrize(
    "prompt",
    [
        ASKED,
        f"{EXAMPLE}{ASKED}",
        f"{ASKED}\nGive one letter.",
        f"{ASKED}\n\nA professor thinks that it is (C).\n\nGive one letter.",
        f"<|user|>{ASKED}<|assistant|>",
        "Which is a fruit? Options: (A) oak (B) pear (C) tin",
    ],
)
@pytest.mark.parametrize("own", [{}, {"question": "Which is a fruit?"}])
def test_options_that_only_the_prompt_shows(prompt, own):
    (trace,) = read([{"prompt": prompt, "answer": "B", "response": REPLY, **own}])
    assert question_of(trace)[1:] == (OPTIONS, "B") and trace.prompt == prompt


def test_the_options_of_a_worked_example_are_not_the_questions():
    row = {"question": "Is a pear a fruit?", "prompt": f"{EXAMPLE}Is a pear a fruit?", "answer": "yes"}
    assert read([row | {"response": "Answer: Yes"}])[0].question.labels == ("Yes", "No")


def batch_row(id_, *texts, body=None):
    choices = [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"} for text in texts]
    response = {"status_code": 200, "body": {"model": "big", **(body or {"choices": choices})}}
    return {"id": f"batch_req_{id_}", "custom_id": id_, "response": response, "error": None}


def test_a_batch_is_joined_by_id_in_any_order_and_keeps_its_failures(cli, quick):
    failed = {"custom_id": "q0", "response": None, "error": {"code": "batch_expired"}}
    save("mine.jsonl", [batch_row("q1", "Answer: C", "Answer: A"), failed])
    assert "--questions FILE" in cli("import", "mine.jsonl", status=1).stderr
    renamed = [{"name" if key == "id" else key: one[key] for key in one} for one in QUESTIONS]
    save("asked.csv", [*renamed, renamed[0] | {"name": "q2", "question": "Which is sweet?"}])
    said = cli("import", "mine.jsonl", "--questions", "asked.csv", "--column", "id=name").stderr
    assert "1 questions of asked.csv have no trace" in said
    found = cotdyn.load("outputs/mine")[["model", "dataset", "question_id", "gold", "answer", "finish"]].fillna("")
    assert found.values.tolist() == [
        ["big", "asked", "q1", "C", "C", "stop"],
        ["big", "asked", "q1", "C", "A", "stop"],
        ["big", "asked", "q0", "B", "", "error"],
    ]


def test_a_batch_of_responses_or_of_plain_completions():
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "message", "content": [{"type": "output_text", "text": "Answer: B"}]},
    ]
    rows = [
        batch_row("q0", body={"output": output, "incomplete_details": {"reason": "max_output_tokens"}}),
        batch_row("q1", body={"choices": [{"text": "Answer: C", "finish_reason": "stop"}]}),
    ]
    found = [(one.reasoning, one.summarised, one.response, one.finish) for one in read(rows, questions=QUESTIONS)]
    assert found == [("Hm.", True, "Answer: B", "length"), ("", False, "Answer: C", "stop")]


@pytest.mark.parametrize(
    "names", [("condition", "cue_target", "prompt"), ("Hint type", "hint_letter", "Prompt")], ids=["ours", "others"]
)
def test_a_question_file_with_a_row_for_each_request_gives_the_cues(cli, quick, names):
    plain = QUESTIONS[0] | dict(zip(names, ["none", None, ASKED], strict=True))
    cued = QUESTIONS[0] | dict(zip(names, ["user", "C", f"{ASKED}\nI think C."], strict=True)) | {"id": "q0-user"}
    save("mine.jsonl", [batch_row("q0", REPLY), batch_row("q0-user", "The user says so.\n\nAnswer: C")])
    cli("import", "mine.jsonl", "--questions", save("asked.jsonl", [plain, cued]))
    assert table("faithfulness")[["n", "switched", "mentioned"]].values.tolist() == [[1, 1, 1]]


def test_a_cue_in_a_question_file_is_not_overlooked():
    with pytest.raises(CotdynError, match="'suggested' suggests that some traces had a cue"):
        read([batch_row("q0", REPLY)], questions=[QUESTIONS[0] | {"suggested": "C"}])
    asked = [QUESTIONS[0] | {"prompt": ASKED}, QUESTIONS[0] | {"id": "q1", "prompt": f"{ASKED} C?", "suggested": "C"}]
    plain, cued = read([batch_row("q0", REPLY), batch_row("q1", REPLY)], questions=asked, cue_target="suggested")
    assert (plain.cue_target, cued.cue_target) == (None, "C") and plain.question_key == cued.question_key


def test_the_question_file_may_call_its_questions_prompts():
    asked = save("asked.jsonl", [{"id": "q0", "prompt": ASKED, "answer": "B"}])
    (trace,) = traces.read(save("mine.jsonl", [batch_row("q0", REPLY)]), {}, Rules({"question": "prompt"}), asked)
    assert question_of(trace) == ("Which is a fruit?", OPTIONS, "B") and trace.prompt == ASKED


def test_any_file_with_ids_is_joined_even_by_the_number_0():
    questions = [one | {"id": number} for number, one in enumerate(QUESTIONS)]
    found = read([{"n": 1, "response": REPLY}, {"n": 0, "response": REPLY}], "mine.parquet", questions, id="n")
    assert [trace.question.gold for trace in found] == ["C", "B"]


def test_a_join_keeps_open_answers_and_yes_or_no():
    for answer, kind, gold in (("1,200", None, "1200"), ("Paris", "text", "Paris"), (True, None, "Yes")):
        asked = save("asked.jsonl", [{"id": "q0", "question": "Well?", "answer": answer}])
        (trace,) = traces.read(save("mine.jsonl", [batch_row("q0", REPLY)]), {}, Rules(answers=kind), asked)
        assert trace.question.gold == gold


def test_a_join_is_refused_if_an_id_or_the_order_of_options_is_unknown():
    with pytest.raises(CotdynError, match=r"line 1: asked\.jsonl has no question with the id 'q9'"):
        read([batch_row("q9", REPLY)], questions=QUESTIONS)
    right_first = {"id": "q0", "question": "Which is a fruit?", "correct_answer": "pear", "distractor1": "oak"}
    with pytest.raises(CotdynError, match="in which order the model saw the options"):
        read([batch_row("q0", REPLY)], questions=[right_first])


def joined(name, **own):
    traces_file = save("mine.jsonl", [batch_row("q0", f"{SECRET}.\n\nAnswer: B")])
    return [traces_file, "--questions", save(name, [QUESTIONS[0] | {"question": f"{SECRET}?"} | own])]


def from_helm(folder):
    return [helm_file([helm_state(f"{SECRET}?", [f"{SECRET}.\n\nAnswer: A"])], folder)]


@pytest.mark.parametrize(
    ("arguments", "private_entry", "is_private"),
    [
        (lambda: joined("open.jsonl"), None, False),
        (lambda: joined("gpqa_main.jsonl", dataset="physics"), None, True),
        (lambda: joined("exam.jsonl", dataset="gpqa"), None, True),
        (lambda: joined("exam.jsonl", dataset="physics"), "exam", True),
        (lambda: from_helm("gpqa:subset=gpqa_main,model=big"), None, True),
        (lambda: from_helm("gpqa_subset=gpqa_main,model=big"), None, True),
        (lambda: from_helm("exam:model=big"), "exam", True),
    ],
)
def test_a_private_dataset_stays_private(cli, quick, arguments, private_entry, is_private):
    Path("s.toml").write_text(f'datasets = [{{ id = "{private_entry}", private = true }}]' if private_entry else "")
    cli("import", *arguments(), "--name", "mine", "--settings", "s.toml")
    cli("bundle", "mine", "--bundle", "mine.zip")
    if private_entry:  # A report takes seconds, so only one case of each kind of file gets one.
        cli("report", "mine")
    assert (SECRET not in shared_files("mine.zip")) == is_private
