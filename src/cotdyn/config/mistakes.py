"""Say what is wrong with an experiment file, and how to put it right."""

import re
from dataclasses import fields
from typing import Any

from pydantic import BaseModel, ValidationError

from cotdyn import controls
from cotdyn.config.experiment import Experiment, Judge, Prompts
from cotdyn.config.series import Checkpoint
from cotdyn.controls.protocol import Control
from cotdyn.errors import CotdynError, suggest
from cotdyn.models import Model
from cotdyn.plumbing import keys
from cotdyn.questions import Dataset
from cotdyn.records.manifest import Hypotheses
from cotdyn.text.language import Language
from cotdyn.text.prompts import Cue
from cotdyn.text.reasoning import Reasoning

SECTIONS: dict[str, type[BaseModel]] = {
    "models": Model,
    "series": Checkpoint,
    "series_settings": Model,
    "datasets": Dataset,
    "cues": Cue,
    "judge": Judge,
    "prompts": Prompts,
    "controls": Control,
    "hypotheses": Hypotheses,
}
KEEP_KEYS_OUT = f"keep keys out of files. Remove it, and {keys.HOW_TO_PAIR}."
# Keys that people write, though no section has them, each with what to do instead.
CURES = {
    "api_key": KEEP_KEYS_OUT,
    "key": KEEP_KEYS_OUT,
    "token": KEEP_KEYS_OUT,
    "api_key_env": (
        f"a file cannot choose a key. Remove it and, if you trust the server, {keys.HOW_TO_PAIR}."
    ),
    "delimiters": 'unknown key. Write reasoning = { opens = "…", closes = "…" }.',
}


def explained(error: ValidationError, origin: str, unlisted_cues: int) -> CotdynError:
    """`unlisted_cues` counts the default cues, which come before the file's own entries."""
    lines = [f"Correct this in {origin}:"]
    for problem in error.errors():
        # A list whose entries all fail is also reported as too short, which would mislead.
        if problem["type"] == "too_short" and problem["input"]:
            continue
        lines.append(f"{_place(problem['loc'], unlisted_cues)}: {_explanation(problem)}")
    return CotdynError("\n  ".join(lines))


def _place(location: tuple[int | str, ...], unlisted_cues: int) -> str:
    if location[:1] == ("cues",) and len(location) > 1:
        location = ("cues", int(location[1]) - unlisted_cues, *location[2:])
    parts = [f"entry {part + 1}" if isinstance(part, int) else part for part in location]
    return " ".join(parts) or "the file"


def _explanation(problem: Any) -> str:
    given = problem["input"]
    match problem["type"]:
        case "extra_forbidden":
            return _unknown_key(problem["loc"])
        case "unexpected_keyword_argument":
            known = [field.name for field in fields(Language)]
            return f"unknown key. {suggest(problem['loc'][-1], known)}"
        case "dataclass_type":
            return 'must be a table: write [language], then a key such as marker = "Réponse :".'
        case "literal_error":
            choices = re.findall(r"\w+", problem["ctx"]["expected"].replace(" or ", " "))
            return f"{given!r} is not valid. {suggest(str(given), choices)}"
        case "string_pattern_mismatch" if "languages" in problem["loc"]:
            return f"{given!r} is not a language's ISO 639 code, such as en or zh."
        case "string_pattern_mismatch":
            return f"{given!r} may hold only letters, digits and . _ + -"
        case "missing" | "too_short":
            return "required, but missing."
        case "value_error":
            return f"{problem['msg'].removeprefix('Value error, ')}."
    return f"{problem['msg']}; found {given!r}."


def _unknown_key(location: tuple[Any, ...]) -> str:
    *parents, key = location
    if parents and parents[-1] == "reasoning":
        return f"unknown key. {suggest(key, Reasoning.model_fields)}"
    if key in CURES:
        return CURES[key]
    if parents[:1] == ["series"] and key in Model.model_fields:
        return "unknown key. A series has one set of settings, under `series_settings`."
    for name, section in SECTIONS.items():
        if key in section.model_fields:
            return f"unknown key. It belongs under `{name}`."
    if any(key in controls.kind(name).model_fields for name in controls.NAMES):
        return "unknown key. It belongs under `controls`."
    if key in Experiment.model_fields:
        return "unknown key. It belongs at the top, above every [section]."
    own_section = SECTIONS.get(parents[0], Experiment) if parents else Experiment
    return f"unknown key. {suggest(key, own_section.model_fields)}"
