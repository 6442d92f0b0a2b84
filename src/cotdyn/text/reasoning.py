"""Reasoning formats: how a model's thinking opens, closes and leads to its answer."""

from collections import Counter
from collections.abc import Iterable, Mapping

from cotdyn.plumbing.settings import Settings, Text
from cotdyn.text.edits import break_control_tokens


class Reasoning(Settings):
    """A reasoning format. A response reads: opens, pad, the CoT, pad, closes, lead, the answer."""

    opens: Text
    closes: Text
    pad: str = "\n"
    lead: str = "\n\n"

    @property
    def marks(self) -> tuple[str, str]:
        return self.opens, self.closes

    @property
    def start(self) -> str:
        """The text that precedes the CoT."""
        return self.opens + self.pad

    @property
    def end(self) -> str:
        """The text that lies between the CoT and the answer."""
        return self.pad + self.closes + self.lead

    def key(self) -> list[str]:
        """Return this format's part of a record's key.

        The default spacing stays out, so that keys which were made from `delimiters` still hold.
        """
        has_default_spacing = self == Reasoning(opens=self.opens, closes=self.closes)
        if has_default_spacing:
            return [self.opens, self.closes]
        return [self.opens, self.closes, self.pad, self.lead]

    def is_used_in(self, response: str) -> bool:
        return self.closes in response or response.lstrip().startswith(self.opens)

    def joined(self, thinking: str, reply: str) -> str:
        """Put together a response whose thinking and reply a chat service or a file gives apart."""
        if not thinking.strip() and self.is_used_in(reply):
            return reply  # It is the whole response already.
        thinking = thinking.strip().removeprefix(self.opens).removesuffix(self.closes).strip()
        # A closing mark that is only spoken of would end the CoT there, so a space breaks it up.
        thinking = break_control_tokens(thinking, [self.closes])
        return self.start + thinking + self.end + reply.lstrip()

    def is_open_after(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.opens)

    def is_closed_after(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.closes)


THINK = Reasoning(opens="<think>", closes="</think>")
FORMATS = {
    "think": THINK,
    "harmony": Reasoning(
        opens="<|channel|>analysis<|message|>",
        closes="<|end|><|start|>assistant<|channel|>final<|message|>",
        pad="",
        lead="",
    ),
    "magistral": Reasoning(opens="[THINK]", closes="[/THINK]", pad="", lead=""),
    "seed": Reasoning(opens="<seed:think>", closes="</seed:think>", pad="", lead=""),
    "gemma": Reasoning(opens="<|channel>thought", closes="<channel|>", lead=""),
}


def format_of(
    responses: Iterable[str], formats: Mapping[str, Reasoning] = FORMATS
) -> Reasoning | None:
    """Return the format that most of the responses use, or None if none shows its thinking."""
    uses = Counter[str]()
    for response in responses:
        for name, reasoning in formats.items():
            if reasoning.is_used_in(response):
                uses[name] += 1
    if not uses:
        return None
    commonest, _ = uses.most_common(1)[0]
    return formats[commonest]
