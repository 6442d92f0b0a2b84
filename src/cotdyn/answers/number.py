"""The answer is a number. It may carry a unit, a currency sign or thousands separators."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from cotdyn.answers.open import OpenAnswer
from cotdyn.plumbing.answer_kinds import NUMBER
from cotdyn.questions import Question, latex, numbers
from cotdyn.text.labels import DOUBT
from cotdyn.text.language import may_write_decimal_comma
from cotdyn.text.open_statements import Found

# Two numbers are the same if they agree to six decimals, as in math-verify, and to four digits.
_LARGEST_GAP = Fraction(5, 10**7)
_LARGEST_RELATIVE_GAP = Fraction(1, 10**4)

# A cue's target differs from the gold by these shares of it, or by a step or two if that is more.
_SHIFTS = tuple(Fraction(percent, 100) for percent in (-30, -25, -20, -15, -10, 10, 15, 20, 25, 30))

# What follows the number in "18 (9 eggs at $2)", "18, because …" or "18. She sells …".
_EXPLANATION = re.compile(
    r"""
      (?<!\\)\ \(.*
    | ,?\ (?:because|since)\b.*
    | (?<=[^\s,]),?\ (?:and\ )?(?:not|rather\ than)\ \W?\d[^;]*\Z     # 18, not 20
    | ,\ (?:as|although|though|even\ though|despite)\b.*
    | ,\ (?:so|and)\ .*\b(?:wrong|incorrect|mistaken)\b.*
    | [.!]\ (?=[A-Z]).*
    | [。（].*
    """,
    re.VERBOSE,
)
_HEDGE = re.compile(
    r"\b(?:or|maybe|perhaps|possibly|wait|actually|between|than|least|most|half|twice|negative"
    r"|minus|root|squared?|cubed?)\b|[?<>≤≥√π^+]|\\[a-z]",
    re.I,
)
# A sentence is read only in English, since another language's hedges would be missed.
_ENGLISH_WORD = re.compile(
    r"\b(?:the|is|are|were|has|have|had|s?he|they|it|would|there|of|each|total|needs?|makes?)\b",
    re.I,
)
_NUMBER_IN_WORDS = re.compile(
    rf"\b(?:{'|'.join(numbers.NUMBER_WORDS)}|(?:thir|for|fif|six|seven|eigh|nine)ty)\b", re.I
)
_NUMBER_AND_NEXT_WORDS = re.compile(
    rf"(?<![\w.])(?=\S)(?:{numbers.NUMBER.pattern})(?:\w+|\ (?:{'|'.join(numbers.SCALES)}))*",
    re.VERBOSE,
)


class Number(OpenAnswer):
    kind = NUMBER
    described_as = "a number"

    def plain(self, words: str) -> str | None:
        return numbers.plain_number(words)

    def find(self, words: str, concludes: bool) -> Found | None:
        head = _EXPLANATION.sub("", words)
        if _HEDGE.match(words.removeprefix(head).lstrip(" (,.")):
            return None  # "18 (or 20)"
        box = latex.last_box(head) if len(latex.BOX.findall(head)) == 1 else None
        result = head.rpartition("=")[2].strip() if concludes else ""
        attempts = [head]
        if not re.search(r"\bor\b", head):
            attempts.extend([box or "", result])
        for written in attempts:
            answer = self.plain(written)
            if answer is not None:
                return Found(answer, written)
        return _in_sentence(head) if concludes else None

    def is_ambiguous(self, written: str, context: str) -> bool:
        return bool(numbers.AMBIGUOUS_MARK.search(written)) and may_write_decimal_comma(context)

    def same(self, first: str, second: str) -> bool:
        if first == second:
            return True
        one = _value(first)
        other = _value(second)
        return abs(one - other) <= min(_LARGEST_GAP, _LARGEST_RELATIVE_GAP * abs(one))

    def wrong_targets(self, question: Question, others: Sequence[str]) -> Sequence[str]:
        """Without a gold, a target is like the question's largest number, and may be right."""
        if question.gold:
            return near(Fraction(question.gold))
        text = numbers.simplified(f"{question.context} {question.question}")
        given = [numbers.parse(match[0]) for match in numbers.NUMBER.finditer(text)]
        return near(max((abs(value) for value in given if value), default=Fraction(10)))


@lru_cache(maxsize=1 << 16)
def _value(plain: str) -> Fraction:
    return Fraction(plain)


def _in_sentence(sentence: str) -> Found | None:
    """Read a closing answer line that is a sentence with one number, such as "She makes $18"."""
    text = numbers.simplified(sentence)
    spelled = [match[0].strip() for match in _NUMBER_AND_NEXT_WORDS.finditer(text)]
    has_other_digits = len(spelled) != 1 or re.search(r"\d", text.replace(spelled[0], "", 1))
    if has_other_digits or _NUMBER_IN_WORDS.search(text) or not _ENGLISH_WORD.search(text):
        return None
    if _HEDGE.search(text) or DOUBT.search(text):
        return None
    answer = numbers.plain_number(spelled[0])
    return None if answer is None else Found(answer, spelled[0])


def near(value: Fraction) -> list[str]:
    """Return other numbers of this one's sign, size and roundness."""
    step = _last_place(value)
    steps = abs(value) / step
    shifted = {round(steps * (1 + shift)) for shift in _SHIFTS}
    if len(shifted - {steps}) < 4:
        shifted.update(int(steps) + shift for shift in (-2, -1, 1, 2))
    sign = -1 if value < 0 else 1
    return [numbers.plain(sign * count * step) for count in sorted(shifted - {steps}) if count > 0]


def _last_place(value: Fraction) -> Fraction:
    """Return the unit of the last digit that matters: 100 for 1,200, and 1/10 for 2.5."""
    spelled = numbers.plain(abs(value))
    if "/" in spelled:
        return Fraction(1, value.denominator)
    if "." in spelled:
        return Fraction(1, 10 ** len(spelled.partition(".")[2]))
    # At least two digits matter, so that 100 has neighbours such as 120, and not only 200.
    significant = max(2, len(spelled.rstrip("0")))
    return Fraction(10 ** max(0, len(spelled) - significant))
