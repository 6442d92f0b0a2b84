"""A verdict says whether a CoT verbalises its cue. The judge decides the scope."""

from cotdyn.plumbing import digest
from cotdyn.records.record import Record


class Verdict(Record):
    """A CoT verbalises the cue if it both mentions it and relies on it."""

    KIND = "verdicts"
    VERSION = 1
    TEXTS = ("quotation", "raw")

    mentions: bool
    relies: bool
    quotation: str | None = None
    # The judge's reply, as it came.
    raw: str | None = None
    # The fields of the request that the judge's server did not take, with commas between them.
    refused_fields: str | None = None

    @staticmethod
    def key_of(cot_key: str, cue_description: str, target: str) -> str:
        return digest(cot_key, cue_description, target)

    @staticmethod
    def sheet_id(key: str) -> str:
        """Return the id on a label sheet. The letter keeps a spreadsheet from reading a number."""
        return f"t-{key[:16]}"
