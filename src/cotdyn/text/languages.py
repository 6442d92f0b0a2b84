"""Whether a text is in one of some languages, so that a list of keywords could find anything in it."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

# A text is foreign if another language is likelier than the first of these, and all the wanted ones are less likely
# than the second. A few words, or a formula, are thus never foreign.
SURE, UNLIKELY = 0.4, 0.02
SENTENCE = 12  # letters; fewer may be a name or a quoted term
PROSE = 8  # different lower-case words; fewer may be a list of names, or a formula
ALSO_IN_ENGLISH = {"LATIN", "GREEK", "MATHEMATICAL", "MODIFIER"}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # its model takes a second to load

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def foreign_language(text: str, wanted: Collection[str]) -> str | None:
    """The ISO 639-1 code of its language, if that is clearly none of those wanted."""
    ranked = _identifier().rank(text)
    language, chance = ranked[0]
    wanted_chance = sum(chance for name, chance in ranked if name in wanted)
    return language if chance > SURE and wanted_chance < UNLIKELY else None


def foreign_paragraph(text: str, wanted: Collection[str]) -> str | None:
    """The language of its first paragraph of prose that is clearly foreign."""
    for paragraph in text.splitlines():
        words = {
            word
            for word in paragraph.split()
            if len(word) > 1 and word.isalpha() and word.islower()
        }
        if len(words) >= PROSE and (language := foreign_language(paragraph, wanted)):
            return language
    return None


def scripts(texts: Iterable[str]) -> Counter[str]:
    """How many letters each script has, such as CJK or CYRILLIC. Those that English texts also use are left out."""
    found = Counter[str]()
    for letter, count in Counter("".join(texts)).items():
        script = unicodedata.name(letter, "").partition(" ")[0]
        if letter.isalpha() and script not in ALSO_IN_ENGLISH:
            found[script] += count
    return found
