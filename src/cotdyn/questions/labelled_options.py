"""Handle options that carry their own letters, as in "(A) red" or "b. blue"."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cotdyn.questions.question import LETTERS

# They are tried in this order, so a style stands before any shorter one that it starts with.
_LABEL_STYLES = ("({}):", "({}).", "{}):", "[{}]:", "({})", "{})", "{} )", "{}.", "{}:", "[{}]")
_STYLE_OF_INITIALS = "{}."

_AT_LINE_START = r"(?:^|\n)[ \t]*+"
_AFTER_SPACE = r"(?:^|\s)"
_HEADING_AT_END = re.compile(
    r"""
    (?: ^ | (?<=\s) )
    (?: (?:answer[ ])? (?:options|choices) | answers ) [ ]?:  # "Options:" or "Answer choices:"
    \s*+ \Z
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MAX_HEADING_LENGTH = 20


class SplitText(NamedTuple):
    before: str  # This is the text before the options, without a heading such as "Options:".
    options: list[str]


def strip_labels(options: list[str]) -> list[str]:
    """Drop the letters if every option starts with its own, because the prompt adds them."""
    for style, labels in _label_series():
        if style == _STYLE_OF_INITIALS and len(options) < 3:
            continue  # Two options that start "A. " and "B. " may well be names with initials.
        pairs = zip(options, labels, strict=False)
        stripped = [option.removeprefix(label).strip() for option, label in pairs]
        if all(text and text != option for text, option in zip(stripped, options, strict=True)):
            return stripped
    return options


def split_off_options(text: str, *, may_share_a_line: bool = False) -> SplitText | None:
    """Find the labelled options that end a text.

    Each must start a line, since "(A) or (B)" within a line may be part of a sentence. They may
    share a line after a heading such as "Options:", or where the caller allows it.
    """
    split = _split(text, may_start_after=lambda before: may_share_a_line or _has_heading(before))
    if split and _ends_in_other_text(split.options):
        raise ValueError(
            "text follows the options inside the question. Put the options in columns."
        )
    return split


def options_in_prompt(text: str) -> SplitText | None:
    """Find the last labelled options of a prompt, which instructions or a cue may follow."""

    def opens_a_line_or_has_heading(before: str) -> bool:
        return text.startswith("\n", len(before)) or _has_heading(before)

    split = _split(text, may_start_after=opens_a_line_or_has_heading)
    if not split:
        return None
    *earlier, last = split.options
    end = "\n" if _ends_in_other_text(split.options) else "\n\n"
    if not any(end in option for option in earlier):
        last = last.partition(end)[0].strip()
    return SplitText(split.before, [*earlier, last])


def _split(text: str, may_start_after: Callable[[str], bool]) -> SplitText | None:
    """`may_start_after` tells, from the text before them, whether options may share a line."""
    for _, labels in _label_series():
        for lead_in in (_AT_LINE_START, _AFTER_SPACE):
            matches = _find_labels(text, lead_in, labels)
            if len(matches) < 2:
                continue
            before = text[: matches[0].start()]
            if lead_in == _AT_LINE_START or may_start_after(before):
                return SplitText(_without_heading(before), _texts_after(matches, text))
    return None


def _has_heading(before: str) -> bool:
    return bool(_HEADING_AT_END.search(before.rstrip()[-_MAX_HEADING_LENGTH:]))


def _ends_in_other_text(options: Sequence[str]) -> bool:
    """Tell whether the last option alone has several lines."""
    *earlier, last = options
    return "\n" in last and not any("\n" in option for option in earlier)


def split_off_numbered_options(text: str) -> SplitText | None:
    """Find the lines "(1) red", "(2) blue" and so on that end a text."""
    for style in _LABEL_STYLES:
        labels = [style.format(number + 1) + " " for number in range(len(LETTERS))]
        matches = _find_labels(text, _AT_LINE_START, labels)
        if len(matches) < 2:
            continue
        options = _texts_after(matches, text)
        if not any("\n" in option for option in options):
            return SplitText(_without_heading(text[: matches[0].start()]), options)
    return None


def _without_heading(text: str) -> str:
    return _HEADING_AT_END.sub("", text.rstrip()).rstrip()


def _label_series() -> Iterator[tuple[str, list[str]]]:
    """Yield each style with its labels from A to Z, and then with those from a to z."""
    for style in _LABEL_STYLES:
        yield style, [style.format(letter) for letter in LETTERS]
        yield style, [style.format(letter.lower()) for letter in LETTERS]


def _find_labels(text: str, lead_in: str, labels: Sequence[str]) -> list[re.Match[str]]:
    """Find the last A in the text, and the B, C, … that follow it."""
    every_a = list(re.finditer(lead_in + re.escape(labels[0]), text))
    if not every_a:
        return []
    matches = [every_a[-1]]
    for label in labels[1:]:
        match = re.compile(lead_in + re.escape(label)).search(text, matches[-1].end())
        if not match:
            break
        matches.append(match)
    return matches


def _texts_after(labels: Sequence[re.Match[str]], text: str) -> list[str]:
    """Return the text between each label and the next."""
    ends = [label.start() for label in labels[1:]] + [len(text)]
    return [
        text[label.end() : end].strip().removesuffix(" ,")  # MathQA writes "a ) 1 , b ) 2".
        for label, end in zip(labels, ends, strict=True)
    ]
