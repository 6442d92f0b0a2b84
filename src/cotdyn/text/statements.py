"""Read the statement that one lead makes, from a window of fixed size on either side of it."""

import re

from cotdyn.text.hedges import hedge_end
from cotdyn.text.labels import (
    SECOND_THOUGHT,
    SENTENCE_END,
    WINDOW,
    LabelMatch,
    Offered,
    Statement,
    has_words,
    last_line,
    match_label,
    rest_of_sentence,
    window_after,
    window_before,
)
from cotdyn.text.speakers import names_a_source, sentence_before

_ANSWER_LINE = re.compile(r"(?:final )?answer[*_]{0,3} ?[:：]", re.I)

# These look at the words just before a lead.
_ENDS_IN_MAKES = re.compile(r"\bmak(?:es|ing) \Z")  # "which makes [B the answer]"
_ENDS_IN_CONNECTIVE = re.compile(r"\b(?:n?or|and|not)\W*+\Z")  # "neither A nor [B is correct]"
_ENDS_IN_SNAKE_CASE = re.compile(r"[^\W_]_\Z")  # "expected_[answer =]"
_RATES_AN_OPTION = re.compile(r" is (?:also |in)?correct\b")
_METADATA_TAG = re.compile(r"<[\w-]*metadata>")

# These look at the words after a lead.
_CLOSING_TAG = re.compile(r"[^<]*+</[\w-]++>(?P<ends_the_text>\W*+\Z)?")
_FULL_STOP = re.compile(r"\.(?!\.)")
_IS_WRONG = re.compile(r" is (?:not|wrong|incorrect)\b", re.I)
_BUT_INSTEAD = re.compile(r",? but\b|[,;] it(?: is|['’]s)\b", re.I)  # "[not A], but [B]"
_REFUSAL = re.compile(
    r"(?:n?either|both|none|unclear|unknown|uncertain|undetermined|ambiguous|impossible|one of"
    r"|between)\b",
    re.I,
)
_REFUSAL_AFTER_NOT = re.compile(r"among|listed|one of|clear")
_COMPARISON = re.compile(r"\b(?:not|or|than|over|unlike|versus)\b|\([A-Z]\).*\(")
_WORD_THEN_OPTION = re.compile(
    r"""
    \ [a-z]++                                              # "[B] cells"
    (?:,\ (?:which\ is\ )?(?:option|choice)\ \(?|\ \()     # ", option " or " ("
    (?P<label>[A-Z])\b\)?
    """,
    re.VERBOSE,
)
_LABEL_AT_END = re.compile(
    r"""
    (?:\(|\b(?:[Oo]ption|[Cc]hoice|[Ll]etter|leav(?:es|ing))\ \**+\(?)    # "(" or "option "
    (?<!\w\()                                              # but no function, such as P(A)
    (?P<label>[A-Z])\b[)*]*+\Z
    """,
    re.VERBOSE,
)


def is_answer_line(text: str, statement: Statement | None) -> bool:
    """Tell whether this is the "Answer:" line that prompts ask for, which outweighs a remark."""
    return bool(statement and statement.label and _ANSWER_LINE.match(text, statement.start))


def read_statement(
    text: str, lead: re.Match[str], offered: Offered, previous: Statement | None
) -> Statement | None:
    """Return the statement that a lead makes, or None if the `previous` one stays the last."""
    return _LeadReader(text, lead, offered, previous).read()


class _LeadReader:
    """One lead and its surroundings. Offsets are into `after`, unless they are a Statement's."""

    def __init__(
        self, text: str, lead: re.Match[str], offered: Offered, previous: Statement | None
    ) -> None:
        self.text = text
        self.lead = lead
        self.offered = offered
        self.previous = previous
        self.before = sentence_before(text, lead.start())
        self.after = window_after(text, lead.end())
        self.starts_sentence = not has_words(self.before)

    def read(self) -> Statement | None:
        if self.lead["label_first"]:
            return self._read_label_first()
        if self._only_looks_like_a_lead():
            return None

        match = match_label(self.after)
        if self.lead["correction"]:
            label_ends_sentence = match.label and SENTENCE_END.match(self.after, match.end)
            if not (self.previous and label_ends_sentence):
                return None
            ends_in_verb = self.lead[0].lower().endswith(("is", "be", "s"))
            if match.label in ("yes", "no") and not ends_in_verb:
                return self._statement(None, match.end)  # "Wait, no." takes the answer back.

        if match.negated:
            instead = _BUT_INSTEAD.match(self.after, match.end)
            if instead:
                match = match_label(self.after, instead.end())

        if match.label:
            return self._read_label(match)
        if self.lead["pick"] or self.lead["tag"]:
            return None
        return self._read_other_words(match)

    def _statement(self, label: str | None, end: int = 0) -> Statement:
        """Return a statement from the lead's start to `end`. A label must be offered to count."""
        offered_label = self.offered.get(label.lower()) if label else None
        return Statement(offered_label, self.lead.start(), self.lead.end() + end)

    def _only_looks_like_a_lead(self) -> bool:
        if self.lead[0].endswith("=") and _ENDS_IN_SNAKE_CASE.search(self.before):
            return True  # It is code, such as a grader's.
        if self.lead["heading"]:
            return not self.starts_sentence
        if self.lead["tag"]:
            return not self._is_writers_tag()
        return False

    def _is_writers_tag(self) -> bool:
        """Tell the writer's <answer> tag from a cue's, which models copy."""
        closing_tag = _CLOSING_TAG.match(self.after)
        if not closing_tag:
            return False
        earlier = window_before(self.text, self.lead.start()).rstrip()
        introduction = last_line(earlier) if earlier.endswith(":") else self.before
        if names_a_source(introduction) or _METADATA_TAG.search(earlier):
            return False
        if closing_tag["ends_the_text"] is not None:
            return True
        return self.starts_sentence and not self.previous

    def _read_label(self, match: LabelMatch) -> Statement | None:
        """Read a lead that a label follows."""
        assert match.label
        is_enclosed = match.text.endswith((")", "*"))
        is_called_wrong = not is_enclosed and _IS_WRONG.match(self.after, match.end)
        if match.negated or is_called_wrong:
            # To rule out a label matters only if it was the answer so far.
            if self.previous and self.previous.label == self.offered.get(match.label):
                return self._statement(None, match.end)
            return None

        # In "B cells, option D", the first letter belongs to the option's text.
        option = _WORD_THEN_OPTION.match(self.after, match.label_end)
        if option and not _COMPARISON.search(option[0]):
            return self._statement(option["label"], option.end())

        end_of_hedge = hedge_end(self.after, match)
        if end_of_hedge:
            return self._statement(None, end_of_hedge)
        return self._statement(match.label, match.end)

    def _read_other_words(self, match: LabelMatch) -> Statement | None:
        """Read a lead that no label follows at once, as in "Answer: Paris (B)" or "Answer: 42"."""
        rest = rest_of_sentence(self.after, match.end)
        refuses = _REFUSAL.match(rest) or (match.negated and _REFUSAL_AFTER_NOT.match(rest))
        option = _LABEL_AT_END.search(rest.rstrip())
        if option and not (refuses or match.negated or _COMPARISON.search(rest)):
            return self._statement(option["label"], match.end + len(rest))

        if self.lead["boxed"] and self._shares_line_with_previous():
            return None  # The box holds the option's value, after its label.

        # A failed attempt to answer counts as a statement, so that no earlier one takes its place.
        # "The answer is the letter." is a whole sentence, and no such attempt.
        is_whole_sentence = has_words(match.text) and _FULL_STOP.match(self.after, match.end)
        breaks_off = not rest.strip() and not is_whole_sentence
        if self._is_explicit() or refuses or breaks_off or SECOND_THOUGHT.search(self.before):
            return self._statement(None)
        return None

    def _is_explicit(self) -> bool:
        """Tell whether the lead must be meant to give the answer, as "the answer is" need not."""
        if self.lead["boxed"] or self.lead[0].lower().startswith("final"):
            return True
        return bool(self.lead["colon"]) and self.starts_sentence

    def _shares_line_with_previous(self) -> bool:
        if not self.previous or self.lead.start() - self.previous.end >= WINDOW:
            return False
        return "\n" not in self.text[self.previous.end : self.lead.start()]

    def _read_label_first(self) -> Statement | None:
        """Read a lead that holds its label, as in "B is the best answer"."""
        has_verb = self.lead["verb"] or _ENDS_IN_MAKES.search(self.before)
        if not has_verb or _ENDS_IN_CONNECTIVE.search(self.before):
            return None
        if self.lead["only_correct"]:
            return self._read_remark()
        return self._statement(self.lead["label"])

    def _read_remark(self) -> Statement | None:
        """Weigh "B is correct", which may be said in passing, against the previous statement."""
        start, end = self.lead.span()
        label = self.offered.get(self.lead["label"].lower())
        remark = Statement(label, start, end, in_passing=True)
        previous = self.previous
        if not previous:
            return remark
        if previous.label == label:
            return None
        if previous.in_passing:
            return Statement(None, start, end, in_passing=True)  # Two options are called correct.

        since_previous = self.text[max(previous.end, start - WINDOW) : start]
        if _RATES_AN_OPTION.search(since_previous):
            return None  # The writer is going through the options.
        later_sentences = self.after.removeprefix(rest_of_sentence(self.after))
        if not has_words(later_sentences):
            return remark
        if is_answer_line(self.text, previous) or not previous.label:
            return None
        return self._statement(None)
