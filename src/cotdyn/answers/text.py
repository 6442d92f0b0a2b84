"""The answer is a short text. Case, articles and outer punctuation make no difference to it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from cotdyn.answers.open import OpenAnswer
from cotdyn.plumbing.answer_kinds import TEXT
from cotdyn.questions import Question, latex
from cotdyn.questions.names import normalise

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


class Text(OpenAnswer):
    kind = TEXT
    described_as = "the short answer alone"
    is_words = True

    def plain(self, words: str) -> str | None:
        text = latex.unwrapped(words)
        if _STARTS_TO_REASON.match(text) or _REFUSES.match(text) or not _essence(text):
            return None
        return text

    def same(self, first: str, second: str) -> bool:
        return _essence(first) == _essence(second)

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
