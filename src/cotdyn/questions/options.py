"""A row's options, in each of the forms that benchmarks give them. Errors are ValueError; the caller names the row."""

import re
from collections.abc import Mapping

from cotdyn.questions.cells import literal, options_of, text_of
from cotdyn.questions.columns import LETTERS
from cotdyn.questions.question import MAX_OPTIONS

SEPARATOR_CURE = "--option-separator TEXT (in a TOML: option_separator)"
_HEADING = re.compile(r"(?:^|(?<=\s))(?:(?:answer )?(?:options|choices)|answers) ?:\s*+\Z", re.I)
_MARKS = ("({}):", "({}).", "{}):", "[{}]:", "({})", "{})", "{} )", "{}.", "{}:", "[{}]")


def checked(options: list[str]) -> list[str]:
    """Without trailing blanks, and without labels of their own."""
    while options and not options[-1]:
        options.pop()
    if len(options) > MAX_OPTIONS:
        raise ValueError(f"there are more than {MAX_OPTIONS} options, the limit.")
    if "" in options:
        gap = f"option {LETTERS[options.index('')]} is empty, but option {LETTERS[len(options) - 1]} is not"
        raise ValueError(f"{gap}. Close the gap, or rename a column that is not an option.")
    if len(options) == 1:
        raise ValueError("there is only one option; a question needs at least two.")
    return _without_labels(options)


def _without_labels(options: list[str]) -> list[str]:
    """Drop "(A)", "b)" and the like where every option starts with its own letter, as the prompt adds them."""
    for mark in _MARKS:
        if mark == "{}." and len(options) < 3:
            continue  # two options that start "A. " and "B. " may well be names with initials
        for case in (str.upper, str.lower):
            bare = [
                text.removeprefix(mark.format(case(LETTERS[i]))).strip()
                for i, text in enumerate(options)
            ]
            if all(text not in ("", option) for text, option in zip(bare, options, strict=True)):
                return bare
    return options


def of_cell(value: object, separator: str | None) -> tuple[list[str], list[str], bool]:
    """The options, the file's own labels for them, and whether they were split at commas on a guess."""
    if isinstance(value, str) and (cell := text_of(value, "the options")):
        if separator:
            return [part.strip() for part in cell.split(separator.replace("\\n", "\n"))], [], False
        if (found := inside(cell, anywhere=True)) and not found[0]:
            return found[1], [], False
        if not cell.startswith(("[", "(", "{")):
            mark = next((mark for mark in "\n|," if mark in cell), None)
            if not mark or (mark == "," and re.search(r"\d,\d{3}\b", cell)):
                cure = f'Write them as a list, such as ["red", "blue"], or say what parts them with {SEPARATOR_CURE}.'
                raise ValueError(f"cannot read the options {cell[:60]!r}. {cure}")
            return [part.strip() for part in cell.split(mark)], [], mark == ","
    return *options_of(value), False


def inside(text: str, anywhere: bool = False) -> tuple[str, list[str]] | None:
    """What precedes the labelled options that end a text, and those options.

    They start lines. `anywhere`, or after "Options:", they may share one; elsewhere that may be a sentence.
    """
    for mark in _MARKS:
        for case in (str.upper, str.lower):
            marks = [re.escape(mark.format(case(letter))) for letter in LETTERS]
            for gap in (r"(?:^|\n)[ \t]*+", r"(?:^|\s)"):
                spans = _run(text, gap, marks)
                head = text[: spans[0][0]].rstrip() if spans else ""
                if len(spans) > 1 and (
                    gap != r"(?:^|\s)" or anywhere or _HEADING.search(head[-20:])
                ):
                    ends = [start for start, _ in spans[1:]] + [len(text)]
                    options = [
                        text[at:end].strip().removesuffix(" ,")
                        for (_, at), end in zip(spans, ends, strict=True)
                    ]
                    if "\n" in options[-1] and not any("\n" in option for option in options[:-1]):
                        raise ValueError(
                            "text follows the options inside the question. Put the options in columns."
                        )
                    return _HEADING.sub("", head).rstrip(), options
    return None


def _run(text: str, gap: str, marks: list[str]) -> list[tuple[int, int]]:
    """Where the last A is, and the B, C, … that follow it."""
    spans = [found.span() for found in re.finditer(gap + marks[0], text)][-1:]
    while 0 < len(spans) < len(marks) and (
        found := re.compile(gap + marks[len(spans)]).search(text, spans[-1][1])
    ):
        spans.append(found.span())
    return spans


def scored(value: object) -> tuple[list[str], int]:
    """The options of {"option": score} or {"choices": […], "labels": […]}, and the place of the only right one."""
    value = literal(value) if isinstance(value, str) else value
    if not isinstance(value, Mapping):
        raise ValueError('the scores must be an object, such as {"red": 1, "blue": 0}.')
    listed = isinstance(value.get("choices"), list) and isinstance(value.get("labels"), list)
    pairs = zip(value["choices"], value["labels"], strict=True) if listed else value.items()
    # A Parquet struct has every row's keys in each row, null where unused.
    scores = [
        (text_of(text, "an option"), text_of(score, "a score"))
        for text, score in pairs
        if score is not None
    ]
    right = [i for i, (_, score) in enumerate(scores) if score in ("1", "1.0", "true")]
    if len(right) != 1:
        raise ValueError(
            f"{len(right)} options have the score 1; a question needs exactly one. Remove the row."
        )
    return checked([text for text, _ in scores]), right[0]
