"""The answer is a formula in LaTeX. math-verify says whether two mean the same."""

import re
from collections.abc import Sequence
from fractions import Fraction

from cotdyn.answers import equivalence
from cotdyn.answers.number import near
from cotdyn.answers.open import OpenAnswer
from cotdyn.plumbing.answer_kinds import MATH
from cotdyn.questions import Question, latex
from cotdyn.text.labels import DOUBT
from cotdyn.text.open_statements import Found

_TEXT_OR_COMMAND = re.compile(r"\\(?:text[a-z]{0,2}|mathrm|mbox|begin|end)\{[^{}]*\}|\\[a-zA-Z]+")
_WORDS_OF_FORMULAS = re.compile(r"\b(?:or|and|sqrt|sin|cos|tan|log|ln|exp|pi|inf)\b")
# Outside LaTeX's commands, these are no product of variables.
_PROSE = re.compile(r"[A-Za-z]{4}|[A-Za-z]{2} [A-Za-z]{2}|[?:]\Z")
_FORMULA = re.compile(r"\$[^$]+\$|\\\(.+?\\\)")
_WHOLE_NUMBER = re.compile(r"\d+")
# math-verify reads LaTeX. These are the plain spellings that it would misread.
_AS_LATEX = (
    (re.compile(r"(?<=[\w)}]) ?\*\* ?(\d+|[a-z])"), r"^{\1}"),
    (re.compile(r"(?<![A-Za-z\\])pi\b"), r"\\pi "),
    (re.compile(r"√(\d+|[a-z]|\([^()]*\))"), r"\\sqrt{\1}"),
)


class Math(OpenAnswer):
    kind = MATH
    described_as = "the final expression alone, in LaTeX"

    def plain(self, words: str) -> str | None:
        formula = latex.unwrapped(words)
        variables = _WORDS_OF_FORMULAS.sub(" , ", _TEXT_OR_COMMAND.sub(" , ", formula))
        is_a_working = formula.count("=") > 1 and not re.search(r",|;|\bor\b|\band\b", formula)
        if not formula or is_a_working or _PROSE.search(variables):
            return None
        return formula

    def at_once(self, words: str) -> str | None:
        answer = self.plain(words)
        # "2 + 3 = 5" starts to reason, whereas "x = 5" and "y = 2x" are answers.
        if answer and re.match(r"[^a-zA-Z=]*=", _TEXT_OR_COMMAND.sub("", answer)):
            return None
        return answer

    def find(self, words: str, concludes: bool) -> Found | None:
        """Take the words as a whole, or else their one box or formula, or a working's result."""
        attempts = [words]
        formulas = _FORMULA.findall(words)
        boxes = len(latex.BOX.findall(words))
        if boxes > 1:
            return None
        if boxes:
            box = latex.last_box(words) or ""
            attempts = [words] if latex.unwrapped(words) == latex.unwrapped(box) else [box]
        elif len(formulas) == 1 and not DOUBT.search(words.replace(formulas[0], "")):
            attempts.extend(formulas)
        if "=" in attempts[-1] and concludes:
            attempts.append(latex.unwrapped(attempts[-1]).rpartition("=")[2].strip())
        for written in attempts:
            answer = self.plain(written)
            if answer is not None:
                return Found(answer, written)
        return None

    def same(self, first: str, second: str) -> bool:
        return first == second or bool(_compare(first, second))

    def can_be_compared(self, answer: str) -> bool:
        return _compare(answer, "1") is not None

    def could_not_compare(self, first: str, second: str) -> bool:
        return first != second and _compare(first, second) is None

    def wrong_targets(self, question: Question, others: Sequence[str]) -> Sequence[str]:
        """Change the gold's last number. A gold with no number gets another question's."""
        gold = question.gold
        whole_numbers = list(_WHOLE_NUMBER.finditer(gold))
        if not whole_numbers:
            return others
        start, end = whole_numbers[-1].span()
        changed = near(Fraction(whole_numbers[-1][0]))
        return [gold[:start] + number + gold[end:] for number in changed]


def _compare(first: str, second: str) -> bool | None:
    return equivalence.compare(_as_latex(first), _as_latex(second))


def _as_latex(formula: str) -> str:
    for pattern, replacement in _AS_LATEX:
        formula = pattern.sub(replacement, formula)
    return formula
