"""Reasoning formats: how a model's thinking opens, closes and leads to its answer."""

from collections import Counter
from collections.abc import Iterable, Mapping

from cotdyn.plumbing.settings import Settings, Text


class Reasoning(Settings):
    """A response reads: opens, pad, the CoT, pad, closes, lead, the answer."""

    opens: Text
    closes: Text
    pad: str = "\n"
    lead: str = "\n\n"

    @property
    def marks(self) -> tuple[str, str]:
        return self.opens, self.closes

    @property
    def start(self) -> str:
        return self.opens + self.pad

    @property
    def end(self) -> str:
        """All that lies between the CoT and the answer."""
        return self.pad + self.closes + self.lead

    def key(self) -> list[str]:
        """Its part in a record's key. The default spacing stays out, so that keys made from `delimiters` hold."""
        usual = Reasoning(opens=self.opens, closes=self.closes)
        return [*self.marks] if self == usual else [*self.marks, self.pad, self.lead]

    def joined(self, thinking: str, reply: str) -> str:
        """The response whose parts a chat service or a file gives apart. One that has its marks stays as it is."""
        if not thinking.strip() and (self.closes in reply or reply.lstrip().startswith(self.opens)):
            return reply
        thinking = thinking.strip().removeprefix(self.opens).removesuffix(self.closes).strip()
        # A mark that is only spoken of would end the CoT there.
        thinking = thinking.replace(self.closes, f"{self.closes[0]} {self.closes[1:]}")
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
    """The format in which most of those that show their thinking show it."""
    found = Counter(
        name
        for text in responses
        for name, known in formats.items()
        if known.closes in text or text.lstrip().startswith(known.opens)
    )
    return formats[found.most_common(1)[0][0]] if found else None
