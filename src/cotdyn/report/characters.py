"""How a message names the characters that cannot be shown."""

from collections.abc import Mapping, Sequence
from itertools import chain

# The characters that cannot be shown, by the name of their table or figure.
Lacking = Mapping[str, Sequence[str]]
FEW = 5


def in_words(lacking: Lacking) -> tuple[str, str]:
    """Return a few of the characters with their codes, and the names that have any."""
    distinct = list(dict.fromkeys(chain(*lacking.values())))
    characters = ", ".join(map(_with_code, distinct[:FEW]))
    if len(distinct) > FEW:
        characters += f" and {len(distinct) - FEW:,} more"
    return characters, ", ".join(name for name in lacking if lacking[name])


def _with_code(character: str) -> str:
    code = f"U+{ord(character):04X}"
    return f"{character} ({code})" if character.isprintable() else code
