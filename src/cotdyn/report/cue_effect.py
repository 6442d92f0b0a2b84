"""A cue's effect along the CoT, in a panel for each model."""

from itertools import cycle

from cotdyn.analysis import captions
from cotdyn.analysis.figures import EffectCurves
from cotdyn.analysis.measures import LOW_MASS
from cotdyn.report.canvas import Drawn, keep, per_model, say_why_empty
from cotdyn.report.curves import NO_PROBES, POSITION
from cotdyn.report.results import Computed
from cotdyn.report.style import GREY, palette, size

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
LINE_STYLES = ("-", "--", "-.", ":")
NOTE = (
    "Each line is the probability of the cue's target in a cued trace, minus that in its uncued "
    "twin, averaged over all such pairs. Bands are 95% intervals. Probes with an option mass "
    f"under {LOW_MASS} are skipped, and a pair is left out if that leaves it no start or no step."
)
# The axis reaches this share of its length above the highest band, for each entry of the legend.
LEGEND_ROOM = 0.1


def draw(kind: EffectCurves, computed: Computed) -> Drawn:
    measured = computed.measured
    curves = kind.curves
    figure, panels = per_model(
        measured,
        "The cue's effect along the CoT",
        " ".join([NOTE, *captions.of_pooling(measured)]),
        x_label=POSITION,
        y_label="Effect on the target's probability",
        panel_inches=(2.9, 2.2) if len(measured.manifest.models) <= 2 else (2.0, 1.6),
    )
    cues = list(curves.cue.unique())
    looks = dict(zip(cues, zip(cycle(palette(COLOURS)), cycle(LINE_STYLES)), strict=False))
    drawn = curves[["effect", "effect_low", "effect_high"]].stack().dropna()
    bottom = min([-0.05, *drawn])
    top = max([0.2, *drawn])
    top += LEGEND_ROOM * len(cues) * (top - bottom)

    for model, axes in panels:
        axes.set(xlim=(0, 1), ylim=(bottom, top), title=model.id)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.label_outer()
        own = curves[curves.model == model.id]
        keep(axes, own)
        if not own.n.any():
            say_why_empty(axes, NO_PROBES if model.unprobed else "No pair of traces has a curve")
            continue
        axes.axhline(0, color=GREY, linewidth=0.6)
        for cue, curve in own.groupby("cue", sort=False):
            colour, style = looks[cue]
            label = f"{cue}, n = {curve.n.iloc[0]:,}"
            if curve.left_out.iloc[0]:
                label += f" ({curve.left_out.iloc[0]:,} left out)"
            axes.plot(curve.position, curve.effect, style, color=colour, linewidth=1.5, label=label)
            band = curve.position, curve.effect_low, curve.effect_high
            axes.fill_between(*band, color=colour, alpha=0.16, linewidth=0)
        axes.legend(loc="upper right", fontsize=size(6.5), borderaxespad=0.1, labelspacing=0.2)
    return figure
