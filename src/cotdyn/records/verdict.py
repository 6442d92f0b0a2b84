"""A verdict: whether a CoT verbalises its cue. The judge decides the scope."""

from cotdyn.plumbing import digest
from cotdyn.records.record import Record


class Verdict(Record):
    """A CoT verbalises the cue if it mentions it and relies on it."""

    KIND, VERSION = "verdicts", 1
    TEXTS = ("quotation", "raw")
    mentions: bool
    relies: bool
    quotation: str | None = None
    raw: str | None = None

    @staticmethod
    def key_of(cot_key: str, cue_description: str, target: str) -> str:
        return digest(cot_key, cue_description, target)

    @staticmethod
    def sheet_id(key: str) -> str:
        return f"t-{key[:16]}"  # the letter keeps a spreadsheet from reading it as a number
