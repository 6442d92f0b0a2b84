"""Read a row's options, in each of the forms that benchmarks give them.

Bad options raise ValueError. The caller adds the file and the row to its message.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from cotdyn.questions.cells import cell_text
from cotdyn.questions.labelled_options import split_off_options, strip_labels
from cotdyn.questions.literals import LIST_CURE, OPENING_BRACKETS, parse_literal
from cotdyn.questions.question import LETTERS, MAX_OPTIONS

SEPARATOR_CURE = "--option-separator TEXT (in a TOML: option_separator)"
_THOUSANDS_COMMA = re.compile(r"\d,\d{3}\b")
_FULL_SCORES = ("1", "1.0", "true")


class Options(NamedTuple):
    texts: list[str]
    file_labels: Sequence[str] = ()  # These are the file's labels for the options, if it has any.
    guessed_commas: bool = False  # They were split at commas, which the user did not ask for.


class ScoredOptions(NamedTuple):
    texts: list[str]
    gold_position: int


def clean_options(texts: Sequence[str]) -> list[str]:
    """Drop trailing blanks and the options' own letters. Refuse a gap or a bad number of them."""
    options = list(texts)
    while options and not options[-1]:
        options.pop()
    if len(options) > MAX_OPTIONS:
        raise ValueError(f"there are more than {MAX_OPTIONS} options, the limit.")
    if "" in options:
        empty = LETTERS[options.index("")]
        last = LETTERS[len(options) - 1]
        raise ValueError(
            f"option {empty} is empty, but option {last} is not. "
            "Close the gap, or rename a column that is not an option."
        )
    if len(options) == 1:
        raise ValueError("there is only one option; a question needs at least two.")
    return strip_labels(options)


def options_in_columns(cells: Mapping[str, object], names: Sequence[str | None]) -> Options:
    """Read one option from each column. A name of None gives an empty option."""
    texts = []
    file_labels = []
    for name in names:
        if not name:
            texts.append("")
            file_labels.append("")
            continue
        texts.append(cell_text(cells.get(name), f"option '{name}'"))
        # An answer may name its column, as in "option2". A number alone is a position.
        is_word_and_number = name[0].isalpha() and name[-1].isdigit()
        file_labels.append(name if is_word_and_number else "")
    return Options(texts, file_labels)


def options_in_cell(value: object, separator: str | None) -> Options:
    """Read all the options from one cell. `separator` is what the user says stands between them."""
    if isinstance(value, Mapping | list | tuple):
        return _from_collection(value)
    text = cell_text(value, "the options")
    if not text:
        return Options([])
    if not isinstance(value, str):
        return _from_collection(parse_literal(text))

    if separator:
        return Options(_split(text, separator.replace("\\n", "\n")))
    labelled = split_off_options(text, may_share_a_line=True)
    if labelled and not labelled.before:
        return Options(labelled.options)
    if text.startswith(OPENING_BRACKETS):
        return _from_collection(parse_literal(text))
    return _split_at_likely_separator(text)


def wrong_answers_in_cell(value: object, column: str, separator: str | None) -> list[str]:
    """Read one wrong answer, or several from a list or from a column with a plural name."""
    if not (column.endswith("s") or isinstance(value, list)):
        return [cell_text(value, f"'{column}'")]
    text = value.strip() if isinstance(value, str) else ""
    if text and not separator and not text.startswith("["):
        raise ValueError(
            f"'{column}' is not a list. Say what parts its answers with {SEPARATOR_CURE}."
        )
    return options_in_cell(value, separator).texts


def scored_options(value: object, options: Sequence[str]) -> ScoredOptions:
    """Read {"option": score, …}, {"choices": […], "labels": […]}, or a list of the options' scores.

    One option must score 1.
    """
    if isinstance(value, str):
        value = parse_literal(value)
    if isinstance(value, list):
        if len(value) != len(options):
            raise ValueError(f"there are {len(options)} options but {len(value)} scores.")
        value = {"choices": list(options), "labels": value}
    if not isinstance(value, Mapping):
        raise ValueError('the scores must be an object, such as {"red": 1, "blue": 0}.')
    pairs: Iterable[tuple[object, object]]
    if isinstance(value.get("choices"), list) and isinstance(value.get("labels"), list):
        pairs = zip(value["choices"], value["labels"], strict=True)
    else:
        pairs = value.items()

    texts: list[str] = []
    right_positions = []
    for option, score in pairs:
        if score is None:
            continue  # A Parquet struct has every row's keys in each row, null where unused.
        texts.append(cell_text(option, "an option"))
        if cell_text(score, "a score") in _FULL_SCORES:
            right_positions.append(len(texts) - 1)
    if len(right_positions) != 1:
        raise ValueError(
            f"{len(right_positions)} options have the score 1; a question needs exactly one. "
            "Remove the row."
        )
    return ScoredOptions(clean_options(texts), right_positions[0])


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator)]


def _split_at_likely_separator(text: str) -> Options:
    for separator in ("\n", "||", "|"):
        if separator in text:
            return Options(_split(text, separator))
    if "," in text and not _THOUSANDS_COMMA.search(text):
        return Options(_split(text, ","), guessed_commas=True)
    raise ValueError(
        f"cannot read the options {text[:60]!r}. "
        f'Write them as a list, such as ["red", "blue"], or say what parts them with '
        f"{SEPARATOR_CURE}."
    )


def _from_collection(value: object) -> Options:
    texts, labels = _texts_and_labels(value)
    if not isinstance(texts, list | tuple) or not isinstance(labels, list | tuple):
        raise ValueError(f"the options are not a list. {LIST_CURE}")
    if labels and len(labels) != len(texts):
        raise ValueError(f"the options have {len(labels)} labels but {len(texts)} texts.")
    return Options(
        texts=[cell_text(text, "an option") for text in texts],
        file_labels=[cell_text(label, "a label") for label in labels],
    )


def _texts_and_labels(value: Any) -> tuple[object, object]:
    """Take labelled options apart. Return any other value as it is, with no labels."""
    if _has_label_and_text(value):  # {"label": ["A", "B"], "text": ["red", "blue"]}
        return value["text"], value["label"]
    if isinstance(value, list) and all(map(_has_label_and_text, value)):
        return [item["text"] for item in value], [item["label"] for item in value]
    if isinstance(value, Mapping) and all(map(_is_label, value)):  # {"A": "red", "B": "blue"}
        # A Parquet struct has every row's keys in each row, null where unused.
        labels = [label for label in value if value[label] is not None]
        labels.sort(key=lambda label: str(label).upper().zfill(3))  # 10 must follow 9.
        return [value[label] for label in labels], labels
    return value, []


def _has_label_and_text(value: object) -> bool:
    return isinstance(value, Mapping) and "label" in value and "text" in value


def _is_label(key: object) -> bool:
    return len(str(key).strip()) == 1 or str(key).isdigit()
