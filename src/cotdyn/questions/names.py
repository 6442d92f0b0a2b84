"""Compare column names and answers as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable


def normalise(text: str) -> str:
    """Remove differences in letter case, in spacing and in how accents are stored."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def squeeze(name: str) -> str:
    """Normalise a name and drop its separators, so that "Answer Key" equals "answer_key"."""
    return re.sub(r"[ _#.-]", "", normalise(name))


def first_repeated(names: Iterable[str]) -> str | None:
    for name, count in Counter(names).items():
        if count > 1:
            return name
    return None
