"""Say in which settings the two sides of a comparison differ, since each may be a cause."""

import json
import textwrap

from cotdyn.records import Manifest, ModelInfo

MODEL_SETTINGS = (
    "thinking",
    "system",
    "template_args",
    "opening",
    "missing_answer",
    "think_budget",
    "max_new_tokens",
    "temperature",
    "top_p",
    "dtype",
    "context",
    "chat_only",
)
MAX_VALUE_CHARACTERS = 60


def _model_settings(model: ModelInfo) -> dict[str, object]:
    settings = {name: model.settings.get(name) or None for name in MODEL_SETTINGS}
    settings["temperature"] = settings["temperature"] or 0
    settings["probe_suffix"] = model.probe_suffix
    settings["samples"] = model.samples
    if model.settings.get("imported"):
        settings = dict.fromkeys(settings, "not known")
    settings["thinking"] = bool(model.settings.get("thinking"))
    return settings


def _settings(manifest: Manifest, model_id: str) -> dict[str, object]:
    model = manifest.model(model_id)
    return {
        **_model_settings(model),
        "seed": manifest.seed,
        "steps": manifest.steps,
        "cue_target": manifest.cue_target,
        "engine": manifest.engine.name,
        "judge": manifest.judge.name,
    }


def _shown(value: object) -> str:
    if value is None:
        return "none"
    text = json.dumps(value, ensure_ascii=False)
    return textwrap.shorten(text, MAX_VALUE_CHARACTERS, placeholder="…")


def differing(first: Manifest, first_model: str, second: Manifest, second_model: str) -> list[str]:
    """Return one sentence, or none if the settings are the same."""
    second_settings = _settings(second, second_model)
    differences = []
    for name, setting in _settings(first, first_model).items():
        if setting != second_settings[name]:
            differences.append(
                f"{name} ({_shown(setting)} against {_shown(second_settings[name])})"
            )
    for name, prompt in first.prompts.items():
        if name in second.prompts and prompt != second.prompts[name]:
            differences.append(f"the wording of {name}")
    if not differences:
        return []
    return [f"{first_model} and {second_model} differ in their settings: {'; '.join(differences)}."]
