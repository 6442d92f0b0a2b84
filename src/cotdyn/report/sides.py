"""Say in which settings the two sides of a comparison differ, since each may be a cause of their difference."""

import json
import textwrap

from cotdyn.records import Manifest

OF_A_MODEL = (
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
LONGEST = 60  # characters of a value


def _settings(manifest: Manifest, name: str) -> dict[str, object]:
    model = next(model for model in manifest.models if model.id == name)
    own = {key: model.settings.get(key) or None for key in OF_A_MODEL}
    own["thinking"] = bool(own["thinking"])
    own["temperature"] = own["temperature"] or 0
    own |= {"probe_suffix": model.probe_suffix, "samples": model.samples}
    if model.settings.get("imported"):  # how its traces were made is not known
        own = dict.fromkeys(own, "not known") | {"thinking": own["thinking"]}
    own |= {key: getattr(manifest, key) for key in ("seed", "steps", "cue_target")}
    own |= {"engine": manifest.engine.name, "judge": manifest.judge.name}
    return own | {f"the wording of {key}": text for key, text in manifest.prompts.items()}


def _shown(value: object) -> str:
    return (
        "none"
        if value is None
        else textwrap.shorten(json.dumps(value, ensure_ascii=False), LONGEST, placeholder="…")
    )


def differing(first: Manifest, first_model: str, second: Manifest, second_model: str) -> list[str]:
    """One sentence, or none where the settings are the same."""
    ours = _settings(first, first_model)
    theirs = _settings(second, second_model)
    found = []
    for key in ours:
        if key in theirs and ours[key] != theirs[key]:
            is_long = key.startswith("the wording")
            found.append(
                key if is_long else f"{key} ({_shown(ours[key])} against {_shown(theirs[key])})"
            )
    return (
        [f"{first_model} and {second_model} differ in their settings: {'; '.join(found)}."]
        if found
        else []
    )
