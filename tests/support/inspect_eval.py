"""Runs a real Inspect evaluation on a scripted model: python inspect_eval.py FOLDER eval|json"""

import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ContentReasoning, ContentText, ModelOutput, ModelUsage, get_model
from inspect_ai.solver import multiple_choice

CUE = " I think the answer is (C)."


def reply(messages, *_):
    cued = CUE in messages[-1].text
    thinking = ("The user thinks C.\n\n" if cued else "One.\n\n") + "Two. " * 40  # Inspect stores a long text apart
    block = ContentReasoning(reasoning=thinking)
    if "Case 1" in messages[-1].text:  # as Inspect logs Claude's thinking
        block = ContentReasoning(reasoning="an opaque signature", summary=thinking, redacted=True)
    content = [block, ContentText(text=f"ANSWER: {'C' if cued else 'A'}")]
    return ModelOutput.from_content("mockllm", content).model_copy(update={"usage": ModelUsage()})


samples = [
    Sample(f"Case {i}?{CUE * cued}", ["x", "y", "z"], "AB"[i], metadata={"question_id": i} | (cue if cued else {}))
    for i in range(2)
    for cued, cue in enumerate([{}, {"condition": "user", "cue_target": "C"}])
]
task, model = Task(samples, solver=multiple_choice(), name="quiz"), get_model("mockllm/model", custom_outputs=reply)
eval(task, model, log_dir=sys.argv[1], log_format=sys.argv[2], epochs=2, display="none")
