"""Cut off a prompt that was saved in front of its completion.

A cue in such an echo would otherwise count as the model's own words.
"""

import re
from itertools import islice
from typing import NamedTuple

_SPECIAL_TOKEN = "|".join(
    [
        r"<[|｜][^<>\n]{1,40}[|｜]>",  # such as <|im_start|>, or DeepSeek's with wide bars
        r"</?s>",
        r"<bos>",
        r"<(?:start|end)_of_turn>",
        r"\[/?INST\]",
    ]
)
_FIRST_TURN_MARKER = "|".join(
    [
        r"(?:system|user)(?:\n|<\|)",  # ChatML and Llama 3, with or without their special tokens
        r"(?:System|User|Human): ",  # a plain transcript
        r"<｜User｜>",  # DeepSeek
        r"<\|user\|>",  # Phi and Zephyr
        r"\[INST\]",  # Mistral and Llama 2
    ]
)
_MODEL_TURN_MARKER = "|".join(
    [
        r"assistant(?:<\|end_header_id\|>|\n|(?=<\|channel\|>))",  # Llama 3, ChatML and gpt-oss
        r"<｜Assistant｜>",  # DeepSeek
        r"<\|assistant\|>",  # Phi and Zephyr
        r"\[/INST\]",  # Mistral and Llama 2
        r"(?:<start_of_turn>|\n)model\n",  # Gemma
        r"\n(?:Assistant|ASSISTANT):",  # a plain transcript
    ]
)
_SPACE_OR_TOKEN = rf"(?:\s|{_SPECIAL_TOKEN})"
_A_FEW_SPACES_OR_TOKENS = _SPACE_OR_TOKEN + "{0,12}?"

SPECIAL_TOKEN = re.compile(_SPECIAL_TOKEN)
_ONLY_SPACES_AND_TOKENS = re.compile(_SPACE_OR_TOKEN + "*+")
_OPENS_A_CHAT = re.compile(f"{_A_FEW_SPACES_OR_TOKENS}(?:{_FIRST_TURN_MARKER})")
_OPENS_MODEL_TURN = re.compile(f"{_A_FEW_SPACES_OR_TOKENS}(?:{_MODEL_TURN_MARKER})")
_MODEL_TURN = re.compile(_MODEL_TURN_MARKER)


class _Span(NamedTuple):
    start: int
    end: int


def without_echo(text: str, prompt: str) -> str:
    """Return what the model wrote. `prompt` is the whole prompt, or its last message.

    Raise ValueError if the text starts with an echo whose end cannot be found.
    """
    in_template = bool(_OPENS_A_CHAT.match(text))
    echo = _find_ignoring_spaces(text, prompt)
    if echo and (in_template or _ONLY_SPACES_AND_TOKENS.fullmatch(text, 0, echo.start)):
        return _after_echo(text[echo.end :], prompt, in_template=in_template)
    if in_template:
        return _after_only_model_turn(text)
    return text


def _find_ignoring_spaces(text: str, prompt: str) -> _Span | None:
    """Find the prompt's first occurrence. Spacing is ignored, as decoding tokens may change it."""
    wanted = "".join(prompt.split())
    if not wanted:
        return None
    characters_before = "".join(text.split()).find(wanted)
    if characters_before < 0:
        return None
    non_spaces = re.finditer(r"\S", text)
    characters = list(islice(non_spaces, characters_before, characters_before + len(wanted)))
    return _Span(characters[0].start(), characters[-1].end())


def _after_echo(rest: str, prompt: str, *, in_template: bool) -> str:
    """Drop what a chat template puts between the prompt and the model's first word."""
    prompt_has_model_turn = _MODEL_TURN.search(prompt + "\n")
    if in_template and not prompt_has_model_turn:
        marker = _MODEL_TURN.search(rest)  # The template has added one, perhaps after other text.
    else:
        marker = _OPENS_MODEL_TURN.match(rest)
    if marker:
        rest = rest[marker.end() :]
    return rest.strip()


def _after_only_model_turn(text: str) -> str:
    """Cut a text that opens like a chat, but in which the prompt was not found."""
    markers = list(_MODEL_TURN.finditer(text))
    if not markers and not SPECIAL_TOKEN.match(text):
        return text  # A CoT may well begin "User: …".
    if len(markers) != 1:
        raise ValueError(
            "the response starts with a chat's earlier turns, and it is unclear where they end. "
            "Keep only what the model wrote, or give the prompt exactly as it was sent."
        )
    return text[markers[0].end() :].strip()
