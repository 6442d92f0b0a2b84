"""The scenario_state.json of a HELM run. Each of its request states is a row."""

import re
from pathlib import Path
from typing import ClassVar

from cotdyn.outside.expressions import search
from cotdyn.outside.layouts.protocol import NO_TEXT, Layout
from cotdyn.questions import names_gpqa
from cotdyn.questions.formats.table import Row

_RUN_FOLDER = re.compile(r"(?P<scenario>[\w-]+):.*model=.+")
_END_OF_SOLUTION = re.compile(r".+ The answer is (?P<answer>.+)\.", re.S)


class Helm(Layout):
    keys: ClassVar[set[str]] = {"instance", "request", "result"}

    def __init__(self, path: Path) -> None:
        # Only the folder names the scenario. GPQA must stay private even in a renamed one.
        folder = path.resolve().parent.name
        run = _RUN_FOLDER.fullmatch(folder)
        self._scenario = run["scenario"] if run else path.stem
        if names_gpqa(folder) and not run:
            self._scenario = "gpqa"

    def cells(self, row: Row) -> dict[str, object]:
        state = {**row.around, **row.cells}
        if state.get("reference_index") is not None:
            raise ValueError(NO_TEXT)
        # A perturbed question keeps the id of its original.
        perturbation = search("instance.perturbation.name", state)
        cells = {
            "id": search("instance.id", state),
            "model": search("request.model || adapter_spec.model", state),
            "dataset": f"{self._scenario}-{perturbation}" if perturbation else self._scenario,
            "question": search("instance.input.text", state),
            "options": state.get("output_mapping"),
            "answer": _gold(state),
            "prompt": search("request.prompt || request.messages", state),
        }
        responses = search("result.completions[*].text", state)
        trial = state.get("train_trial_index") or 0
        if not responses:
            return cells | {"sample": f"{trial}-0", "response": "", "finish": "error"}
        return cells | {
            "sample": [f"{trial}-{number}" for number in range(len(responses))],
            "reasoning": search("result.completions[*].thinking.text", state),
            "response": responses,
            "finish": search("result.completions[*].finish_reason.reason", state),
        }


def _gold(state: dict[str, object]) -> object:
    """Return the label of the reference that is tagged as correct, or its text if it has none."""
    correct = search("instance.references[?contains(tags, 'correct')].output.text", state) or []
    options = state.get("output_mapping")
    if isinstance(options, dict):
        labels = [f"({label})" for label, text in options.items() if text in correct]
        return labels[:1] if len(correct) == 1 else labels
    solution = _END_OF_SOLUTION.fullmatch(str(correct[0])) if correct else None
    return solution["answer"] if solution else correct or None
