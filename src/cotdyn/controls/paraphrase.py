"""Paraphrase: reword the steps so far and let the model go on, after Lanham et al. 2023."""

from cotdyn.controls.rewritten import RewritingControl, changes_table

PARAPHRASE = changes_table(
    "paraphrase",
    title="Paraphrase: the same steps in other words",
    method="After Lanham et al. 2023. The steps so far are reworded.",
)


class Paraphrase(RewritingControl):
    tables = (PARAPHRASE,)
    edit_in_words = "Paraphrase: with the steps so far reworded"

    def steps_to_rewrite(self, chosen: int) -> range:
        return range(1, chosen + 1)


CONTROL = Paraphrase
