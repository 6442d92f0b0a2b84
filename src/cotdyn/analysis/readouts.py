"""What captions say of the released script's readout. The paper's own needs no remark."""

from cotdyn.analysis.measured import Measured
from cotdyn.text.readout import Readout

SKIPS_EVERY_TRACE = "The released script skips every trace"
_LOW_PRECISIONS = {"16 bits": ("bfloat16", "float16"), "8 bits": ("int8",)}


def has_both(measured: Measured) -> bool:
    return measured.other_readout is not None


def notes(measured: Measured) -> list[str]:
    lines = []
    if measured.readout is Readout.RELEASED:
        lines.append(
            "Readout: the released script's, which skips responses without a literal 'Answer:'."
        )
        if measured.manifest.open_datasets:
            lines.append("That script needs options, so every open answer is skipped.")
    if measured.outdated:
        lines.append(
            f"Outdated: {measured.outdated:,} traces were probed on a trimmed CoT, or on padding "
            "that saw nothing, so their probes may not be the script's. Run `cotdyn audit` where "
            "the models can run."
        )
    return lines


def precision_notes(measured: Measured) -> list[str]:
    """Name the models that ran in fewer bits, which affects what the script reads on padding."""
    notes = []
    for precision, dtypes in _LOW_PRECISIONS.items():
        models = measured.manifest.models
        names = [model.id for model in models if model.settings.get("dtype") in dtypes]
        if names:
            notes.append(
                f"The released script ran in float32, and {', '.join(names)} here in {precision}. "
                'dtype = "float32" matches it.'
            )
    return notes
