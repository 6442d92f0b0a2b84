"""What a reader of a run's findings should distrust."""

from cotdyn.analysis import captions, health
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.summary import SUMMARY
from cotdyn.layout.columns import number


def cautions(measured: Measured) -> list[str]:
    """Return every caution but that on the judge, which `captions.of_judge` gives."""
    lines = [*captions.remarks(measured), *_unfinished(measured), *health.flags_in_words(measured)]
    if measured.manifest.note:
        lines.insert(0, measured.manifest.note)
    unjudged = SUMMARY.frame(measured).unjudged.sum()
    if unjudged:
        lines.append(f"{unjudged:,} switched traces have no verdict.")
    return lines


def _unfinished(measured: Measured) -> list[str]:
    """Count the traces that lack an answer or an end, and say what they could hide."""
    rows = measured.rows
    counts = {
        "had no answer (counted as wrong)": rows.answer.isna().sum(),
        "took their answer from a probe": (rows.answer_source == "probed").sum(),
        "got cut off": (rows.finish != "stop").sum(),
    }
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    if not parts:
        return []
    line = f"Of {len(rows):,} traces, {' and '.join(parts)}."

    summary = SUMMARY.frame(measured).dropna(subset="p_least")
    if len(summary):
        widest = summary.loc[(summary.p_most - summary.p_least).idxmax()]
        line += (
            f" At worst, that leaves a switch rate between {number(100 * widest.p_least)}% and "
            f"{number(100 * widest.p_most)}% ({widest.model}, {widest.cue})."
        )
    return [line]
