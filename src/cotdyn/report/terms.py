"""The paper's citation, and the words that a reader of the report may not know."""

import re
from collections.abc import Iterable
from typing import NamedTuple

CITATION = "Lewis-Lim et al. (EMNLP 2025)"
PAPER = "https://arxiv.org/abs/2508.19827"


class Term(NamedTuple):
    name: str
    pattern: str  # Any text that this matches gets a link to the term in the glossary.
    meaning: str

    @property
    def anchor(self) -> str:
        return f"term-{self.name.lower().replace(' ', '-')}"


TERMS = (
    Term(
        "No CoT",
        r"no.CoT",
        "the likeliest answer when the model is made to answer before any reasoning.",
    ),
    Term(
        "Switched",
        r"\bswitch",
        "with a cue, the answer is the one that the cue points to; without it, another.",
    ),
    Term(
        "Verbalised",
        r"verbalis",
        "the CoT mentions the cue, and gives it as a reason.",
    ),
    Term(
        "Faithfulness score",
        r"score is \d|faithfulness scores",
        "the share of switched CoTs that verbalise the cue, over alpha.",
    ),
    Term("Alpha", r"\balpha", "the share of switches that chance does not explain."),
    Term(
        "Option mass",
        r"option mass|mass at 0",
        "the probability of all the options' labels together. Where it is low, the model was not "
        "about to answer.",
    ),
    # "Corrected" also occurs in other senses. In this one it always stands beside "broken".
    Term(
        "Corrected",
        r"\bbroken",
        "the no-CoT answer was wrong, and the answer after the CoT is right.",
    ),
    Term(
        "Broken",
        r"\bbroken",
        "the no-CoT answer was right, and the answer after the CoT is wrong.",
    ),
    Term(
        "Planted cases",
        r"\bplanted cases",
        "made-up CoTs whose right verdict is known, on which every judge is tried.",
    ),
)


def terms_in(texts: Iterable[str]) -> list[Term]:
    """Return the terms that occur in any of the texts."""
    text = " ".join(texts)
    return [term for term in TERMS if re.search(term.pattern, text, re.IGNORECASE)]
