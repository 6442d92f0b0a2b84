"""Mistake: put an error into one step and let the model go on, after Lanham et al. 2023."""

from cotdyn.controls.rewritten import RewritingControl, changes_table

MISTAKE = changes_table(
    "mistake",
    title="Mistake: an error in one step",
    method="After Lanham et al. 2023. One step is given an error.",
)


class Mistake(RewritingControl):
    tables = (MISTAKE,)
    edit_in_words = "Mistake: with an error put into this step"

    def steps_to_rewrite(self, chosen: int) -> range:
        return range(chosen, chosen + 1)


CONTROL = Mistake
