"""A column named `answer` may hold a model's answer, with the gold beside it under another name."""

from collections.abc import Callable, Mapping, Sequence

from cotdyn.errors import CotdynError
from cotdyn.questions.columns import Columns, squeezed
from cotdyn.questions.question import Question

# Names without their separators. The first kind can only mean the gold.
GOLD = (
    "gold",
    "goldanswer",
    "goldlabel",
    "goldletter",
    "groundtruth",
    "groundtruthanswer",
    "gtanswer",
    "correctanswer",
    "correctletter",
    "correctlabel",
    "correctoption",
    "correctchoice",
    "rightanswer",
    "trueanswer",
    "truelabel",
    "referenceanswer",
    "expectedanswer",
    "answerkey",
)
MAYBE_GOLD = (
    "target",
    "label",
    "correct",
    "truth",
    "gt",
    "expected",
    "reference",
    "key",
    "solution",
)


def check_rivals(
    questions: Sequence[Question],
    columns: Columns,
    header: Mapping[str, str],
    read_with: Callable[[str], Sequence[Question]],
    source: str,
    cure: str,
) -> None:
    """Refuses a file in which a spare column also reads as the gold, and gives another. `header` has the spare ones."""
    if columns.named.get("answer") != "answer" or columns.wrong:
        return
    for name in (name for name in header if squeezed(name) in (*GOLD, *MAYBE_GOLD)):
        try:
            others = read_with(name)
        except CotdynError:
            if squeezed(name) not in GOLD:
                continue  # it holds something else
            others = ()
        if len(others) != len(questions) or any(
            a.gold != b.gold for a, b in zip(questions, others, strict=True)
        ):
            cause = f"both 'answer' and '{header[name]}' could be the gold, and they differ"
            raise CotdynError(
                f"{source}: {cause}. One may be a model's own answer. Choose with {cure}."
            )
