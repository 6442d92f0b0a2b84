"""Text from a user or a model must not steer the terminal, or the program, that shows it."""

import re

# The control characters but tabs and line ends, and the marks that turn the direction of writing.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def inert(text: str) -> str:
    """Each such character is spelled out as JSON would, as in \\u001b."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
