"""Tell the user of a refused file which fields it has, and which mapping reads it."""

import io
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stderr

from cotdyn.errors import CotdynError
from cotdyn.outside.cells import speaks_of_a_cue
from cotdyn.outside.fields import Field, fields_of
from cotdyn.outside.outside_trace import OutsideTrace
from cotdyn.outside.proposal import proposals
from cotdyn.questions.formats.table import Row

FIRST_ROWS = 200  # A mapping is tried on this many.
_MAX_LISTED = 40
_EXAMPLE_LENGTH = 48
# A shell leaves all other characters alone within double quotes.
_SPECIAL_IN_QUOTES = re.compile(r'["$`\\!]')


def advice(
    first_rows: Sequence[Row],
    mapping: Mapping[str, str],
    read: Callable[[Mapping[str, str]], list[OutsideTrace]],
) -> str:
    """Return the lines to add to a refusal, if any. `read` reads the first rows by a mapping."""

    def traces_by(candidate: Mapping[str, str]) -> list[OutsideTrace]:
        try:
            with redirect_stderr(io.StringIO()):
                return read(candidate)
        except CotdynError:
            return []

    def gives_answers(candidate: Mapping[str, str]) -> bool:
        return bool(candidate) and any(trace.rough_answer() for trace in traces_by(candidate))

    if traces_by(mapping):
        return ""  # The fault lies in a later row, and not in the layout.
    fields = fields_of(first_rows)
    columns = {key for row in first_rows for key in row.cells}
    working = next(filter(gives_answers, proposals(fields, columns, dict(mapping))), None)
    is_nested = any(field.path.strip('"') != field.key for field in fields)
    if not working and not is_nested:
        return ""

    lines = ["", "Its fields, each with an example:", *_listing(fields), ""]
    if not working:
        lines.append("Map them with --columns, as in --columns 'prompt=a.b,response=c[*].d'.")
        return "\n".join(["", *lines])
    lines.append("This mapping reads its first rows. Check it against the fields, and then add:")
    lines.append(f"  --columns {_for_a_shell(working)}")
    if working.get("options", "").startswith("['A'") and "options" not in mapping:
        lines.append("The file has no options. List as many letters as the model was shown.")
    of_cues = [field.path for field in fields if speaks_of_a_cue(field.words)]
    if of_cues and not any(trace.cue_target for trace in traces_by(working)):
        lines.append(
            f"It reads them as uncued, though '{of_cues[0]}' suggests that some traces had a cue. "
            "If so, map condition and cue_target too."
        )
    return "\n".join(["", *lines])


def _listing(fields: Sequence[Field]) -> list[str]:
    listed = fields[:_MAX_LISTED]
    width = max((len(field.path) for field in listed), default=0)
    lines = []
    for field in listed:
        example = repr(field.example)
        if len(example) > _EXAMPLE_LENGTH:
            example = example[:_EXAMPLE_LENGTH] + "…"
        lines.append(f"  {field.path:{width}}  {example}")
    if len(fields) > len(listed):
        lines.append(f"  and {len(fields) - len(listed):,} more")
    return lines


def _for_a_shell(mapping: Mapping[str, str]) -> str:
    text = ",".join(f"{ours}={theirs}" for ours, theirs in mapping.items())
    if "'" in text and not _SPECIAL_IN_QUOTES.search(text):
        return f'"{text}"'
    return shlex.quote(text)
