"""Text from a user or a model must not steer the terminal, or the program, that shows it."""

import re

_CONTROL_CHARACTER = re.compile(
    "["
    "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"  # control characters, except tabs and line ends
    "\u202a-\u202e\u2066-\u2069"  # the marks that turn the direction of writing
    "]"
    "|\r(?!\n)"  # a carriage return that would overwrite its line
)


def escape_controls(text: str) -> str:
    """Spell out each control character as JSON would, as in \\u001b."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
