"""The names of the types of answer. They are here so that `--help` needs nothing heavy for them."""

CHOICE = "choice"
NUMBER = "number"
MATH = "math"
TEXT = "text"

# An open answer is written out, and is not chosen from options.
OPEN_KINDS = (NUMBER, MATH, TEXT)
ANSWER_KINDS = (CHOICE, *OPEN_KINDS)
