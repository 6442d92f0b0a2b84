"""A completion that was saved with its prompt in front. The cue in that prompt is not the model's own words."""

import re
from itertools import islice

_TOKEN = r"<[|｜][^<>\n]{1,40}[|｜]>|</?s>|<bos>|<(?:start|end)_of_turn>|\[/?INST\]"
_ONLY_TOKENS = re.compile(rf"(?:\s|{_TOKEN})*+")
_OPENS_A_CHAT = re.compile(
    rf"(?:\s|{_TOKEN}){{0,12}}?(?:(?:system|user)(?:\n|<\|)|(?:System|User|Human): |<｜User｜>|<\|user\|>|\[INST\])"
)
_MODELS_TURN = re.compile(
    r"assistant(?:<\|end_header_id\|>|\n|(?=<\|channel\|>))|<｜Assistant｜>|<\|assistant\|>|\[/INST\]"
    r"|(?:<start_of_turn>|\n)model\n|\n(?:Assistant|ASSISTANT):"
)
_TO_MODELS_TURN = re.compile(rf"(?:\s|{_TOKEN}){{0,12}}?(?:{_MODELS_TURN.pattern})")


def _find(text: str, asked: str) -> tuple[int, int]:
    """Where it first starts and ends, or -1 twice. Spacing does not count, since decoding tokens may change it."""
    wanted = "".join(asked.split())
    before = "".join(text.split()).find(wanted) if wanted else -1
    if before < 0:
        return -1, -1
    places = [
        found.start() for found in islice(re.finditer(r"\S", text), before, before + len(wanted))
    ]
    return places[0], places[-1] + 1


def without_echo(text: str, asked: str) -> str:
    """`asked` is the prompt, or its last message. Raises ValueError where the echo's end cannot be found."""
    at, end = _find(text, asked)
    in_a_template = bool(_OPENS_A_CHAT.match(text))
    if at >= 0 and (in_a_template or _ONLY_TOKENS.fullmatch(text, 0, at)):
        rest = text[end:]
        adds_a_turn = in_a_template and not _MODELS_TURN.search(asked + "\n")
        turn = _MODELS_TURN.search(rest) if adds_a_turn else _TO_MODELS_TURN.match(rest)
        return rest[turn.end() if turn else 0 :].strip()
    if not in_a_template:
        return text
    turns = list(_MODELS_TURN.finditer(text))
    if not turns and not re.match(_TOKEN, text):
        return text  # a CoT may well begin "User: …"
    if len(turns) != 1:
        cause = "the response starts with a chat's earlier turns, and it is unclear where they end"
        raise ValueError(
            f"{cause}. Keep only what the model wrote, or give the prompt exactly as it was sent."
        )
    return text[turns[0].end() :].strip()
