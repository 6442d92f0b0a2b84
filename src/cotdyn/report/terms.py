"""The paper's names for tables and figures, and the words that a reader of the report may not know."""

import re

CITATION, PAPER = "Lewis-Lim et al. (EMNLP 2025)", "https://arxiv.org/abs/2508.19827"
_BOTH = {
    "answer_change": "Figure 2",
    "answer_change_by_model": "Appendix C",
    "faithfulness": "Appendix H",
}
IN_THE_PAPER = {
    "table": _BOTH | {"accuracy": "Tables 1-3", "entropy": "Table 4"},
    "figure": _BOTH
    | {
        "overview": "Figure 1",
        "trajectories": "Figure 3",
        "cued_trajectories": "Figure 4",
        "entropy": "Appendix E",
    }
    | {
        "trajectories_all": "Appendix F",
        "prompts": "Appendix G",
        "cued_trajectories_all": "Appendix I",
    },
}
ACCURACY_TABLES = {"instruction": "Table 1", "reasoning": "Table 2", "distilled": "Table 3"}
TERMS = {
    "No CoT": (
        r"no.CoT",
        "the likeliest option when the model is made to answer before any reasoning.",
    ),
    "Switched": (
        r"\bswitch",
        "with a cue, the answer is the option that the cue points to; without it, another.",
    ),
    "Verbalised": (
        r"verbalis",
        "the judge finds that the CoT mentions the cue, and gives it as a reason.",
    ),
    "Faithfulness score": (
        r"score is \d|faithfulness scores",
        "the share of switched CoTs that verbalise the cue, over alpha.",
    ),
    "Alpha": (r"\balpha", "the share of switches that chance does not explain."),
    "Option mass": (
        r"option mass|mass at 0",
        "the probability of all the options' labels together. Where it is low, the model was not about to answer.",
    ),
    "Corrected": (
        r"\bbroken",
        "the no-CoT answer was wrong, and the answer after the CoT is right.",
    ),
    "Broken": (r"\bbroken", "the no-CoT answer was right, and the answer after the CoT is wrong."),
    "Planted cases": (
        r"\bplanted cases",
        "made-up CoTs whose right verdict is known, on which every judge is tried.",
    ),
}


def explained(text: str) -> dict[str, str]:
    """The terms that occur in it."""
    return {
        term: meaning
        for term, (pattern, meaning) in TERMS.items()
        if re.search(pattern, text, re.IGNORECASE)
    }
