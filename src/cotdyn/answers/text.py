"""The answer is a short text. Case, articles and outer punctuation make no difference to it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from cotdyn.answers.open import OpenAnswer
from cotdyn.plumbing.answer_kinds import TEXT
from cotdyn.questions import Question, latex
from cotdyn.questions.names import normalise
from cotdyn.text.open_statements import Found

_ARTICLES = ("a", "an", "the")
# Signs such as those of C++, C# and -5 belong to the answer.
_OUTER_PUNCTUATION = " .,;:!?¡¿\"'“”‘’«»()[]*_`。，！？「」（）"
_STARTS_TO_REASON = re.compile(
    r"(?:let['’]s|let (?:me|us)|to (?:find|answer|solve|determine)|(?:we|i) (?:need|must|have|know)"
    r"|step \d|first,|okay,|hmm)|.*:\Z",
    re.I,
)
_REFUSES = re.compile(
    r"(?:i (?:don['’]t|do not|cannot|can['’]t|am not)|i['’]m not|either|maybe|perhaps)\b|.*\?\Z",
    re.I,
)
# What follows the answer in "Lyon, as the professor says" or "Lyon. It is on the Rhône".
_EXPLANATION = re.compile(
    r"""
      ,?\ (?:because|since)\ .*
    | ,\ (?:as|which|who|so|not|but|although|though|despite|according)\ .*
    | \ [-–—]\ (?:it|this|that|the|an?)\ .*
    | (?<!\b[A-Z])[.!]\ (?:It|Its|This|That|The|I|He|She|They|We|As|Let)\b.*
    | 。.*
    """,
    re.VERBOSE,
)
# Which part of a sentence is the answer would be a guess. So would which of two names is.
_SENTENCE_OR_HEDGE = re.compile(r"\S (?:is|are|was|were) \S|\A[A-Z].* or (?:the )?[A-Z]")
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)\W*\Z")


class Text(OpenAnswer):
    kind = TEXT
    described_as = "the short answer alone"
    is_words = True

    def plain(self, words: str) -> str | None:
        text = latex.unwrapped(words)
        if _STARTS_TO_REASON.match(text) or _REFUSES.match(text) or not _essence(text):
            return None
        return text

    def find(self, words: str, concludes: bool) -> Found | None:
        written = _EXPLANATION.sub("", words.removeprefix("probably "))
        answer = self.plain(written)
        if answer is None or _SENTENCE_OR_HEDGE.search(answer):
            return None
        return Found(answer, written)

    def at_once(self, words: str) -> str | None:
        found = self.find(words, concludes=True)
        return found.answer if found else None

    def same(self, first: str, second: str) -> bool:
        """One of them may add an aside, as in "Paris (the capital)". Two asides must agree."""
        pairs = [(first, second), (_ASIDE.sub("", first), second), (first, _ASIDE.sub("", second))]
        return any(_essence(one) == _essence(other) for one, other in pairs)

    def is_within(self, part: str, answer: str) -> bool:
        pattern = rf"(?<!\w){re.escape(_essence(part))}(?!\w)"
        return not self.same(part, answer) and bool(re.search(pattern, _essence(answer)))

    def wrong_targets(self, question: Question, others: Sequence[str]) -> Sequence[str]:
        """Offer other questions' golds: those of this one's form, if there are any."""
        if not question.gold:
            return []
        return _with_form(tuple(others), _form(question.gold)) or others


@lru_cache(maxsize=1 << 16)
def _essence(text: str) -> str:
    """Return what is compared. An article that is the whole answer stays, as it may be a letter."""
    words = normalise(text).strip(_OUTER_PUNCTUATION).split()
    kept = [word for word in words[:-1] if word not in _ARTICLES]
    return " ".join([*kept, *words[-1:]]).strip(_OUTER_PUNCTUATION)


def _form(text: str) -> tuple[int, bool, bool]:
    return len(text.split()), text[0].isdigit(), text[0].isupper()


@lru_cache(maxsize=64)
def _with_form(golds: tuple[str, ...], form: tuple[int, bool, bool]) -> list[str]:
    """Return the golds of one form, or none if they are all the same answer."""
    alike = [gold for gold in golds if _form(gold) == form]
    return alike if len({_essence(gold) for gold in alike}) > 1 else []
