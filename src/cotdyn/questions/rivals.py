"""Notice when a column named `answer` holds a model's answer, and another column has the gold."""

from collections.abc import Mapping, Sequence

from cotdyn.errors import CotdynError
from cotdyn.questions.columns import GOLD_NAMES
from cotdyn.questions.formats.table import Row
from cotdyn.questions.names import squeeze
from cotdyn.questions.parser import QuestionParser
from cotdyn.questions.question import Question

# These squeezed names may mean the gold, or something else.
_POSSIBLE_GOLD_NAMES = (
    "target", "label", "correct", "truth", "gt", "expected", "reference", "key", "solution",
)  # fmt: skip


def check_rival_golds(
    parser: QuestionParser,
    rows: Sequence[Row],
    questions: Sequence[Question],
    unused_header: Mapping[str, str],
) -> None:
    """Refuse a file in which an unused column also reads as the gold, and gives a different one.

    `questions` are what `parser` made of `rows`.
    """
    if parser.columns.named.get("answer") != "answer" or parser.columns.wrong:
        return
    for name, spelling in unused_header.items():
        if _gives_other_golds(name, parser, rows, questions):
            raise CotdynError(
                f"{parser.source}: both 'answer' and '{spelling}' could be the gold, and they "
                "differ. One may be a model's own answer. "
                f"Choose with {parser.mapping_option.usage('answer')}."
            )


def _gives_other_golds(
    column: str, parser: QuestionParser, rows: Sequence[Row], questions: Sequence[Question]
) -> bool:
    surely_gold = squeeze(column) in GOLD_NAMES
    if not surely_gold and squeeze(column) not in _POSSIBLE_GOLD_NAMES:
        return False
    try:
        rivals = parser.with_answers_in(column).parse(rows)
    except CotdynError:
        return surely_gold  # A column with a vaguer name evidently holds something else.
    return any(rival.gold != usual.gold for rival, usual in zip(rivals, questions, strict=True))
