"""Tell which language a text is in, and so whether a list of keywords could find anything in it."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

# A text is foreign only if it passes both limits. A few words, or a formula, thus never are.
MIN_FOREIGN_PROBABILITY = 0.4  # of the likeliest language
MAX_WANTED_PROBABILITY = 0.02  # of all the wanted languages together

MIN_SENTENCE_LETTERS = 12  # Fewer letters may be a name or a quoted term.
MIN_PROSE_WORDS = 8  # Fewer different lower-case words may be a list of names, or a formula.
SCRIPTS_IN_ENGLISH = {"LATIN", "GREEK", "MATHEMATICAL", "MODIFIER"}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # Its model takes a second to load.

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def foreign_language(text: str, wanted: Collection[str]) -> str | None:
    """Return the ISO 639-1 code of the text's language, if that is clearly none of those wanted."""
    ranked = _identifier().rank(text)
    likeliest, its_probability = ranked[0]
    wanted_probability = sum(probability for code, probability in ranked if code in wanted)
    if its_probability > MIN_FOREIGN_PROBABILITY and wanted_probability < MAX_WANTED_PROBABILITY:
        return likeliest
    return None


def foreign_paragraph(text: str, wanted: Collection[str]) -> str | None:
    """Return the language of the first paragraph of prose that is clearly foreign."""
    for paragraph in text.splitlines():
        if not _is_prose(paragraph):
            continue
        language = foreign_language(paragraph, wanted)
        if language:
            return language
    return None


def _is_prose(paragraph: str) -> bool:
    words = set(paragraph.split())
    plain_words = [word for word in words if len(word) > 1 and word.isalpha() and word.islower()]
    return len(plain_words) >= MIN_PROSE_WORDS


def scripts(texts: Iterable[str]) -> Counter[str]:
    """Count the letters of each script, such as CJK or CYRILLIC, that English texts do not use."""
    letters_by_script = Counter[str]()
    for character, count in Counter("".join(texts)).items():
        # A character's name starts with its script, as in "CYRILLIC SMALL LETTER A".
        script = unicodedata.name(character, "").partition(" ")[0]
        if character.isalpha() and script not in SCRIPTS_IN_ENGLISH:
            letters_by_script[script] += count
    return letters_by_script
