"""Make a finished figure one column wide, with its title and its caption."""

from matplotlib.text import Text

from cotdyn.report import column
from cotdyn.report.canvas import Drawn
from cotdyn.report.lettering import LEAST_POINTS, Lettering
from cotdyn.report.style import GREY


def narrow(figure: Drawn, *, bare: bool) -> bool:
    """Return whether the figure fits a page at that width. If it does not, it is left as it is."""
    title = []
    notes = [figure.caveat_labels] if figure.caveat_labels else []
    if not bare:
        title = [column.paragraph(figure.heading, Lettering.of(9, weight="bold")), column.space()]
        notes = figure.notes
    caption = []
    if notes:
        small = Lettering.of(LEAST_POINTS)
        caption = [column.space(), column.paragraph(" ".join(notes), small, color=GREY)]
    room = column.PAGE_HEIGHT - 2 * column.MARGIN - column.height_of([*title, *caption])
    body = figure.in_column(room)
    if column.height_of(body) > room:
        return False

    for replaced in [*figure.texts, *figure.legends]:
        replaced.remove()
    column.stack(figure, [*title, *body, *caption])
    for text in figure.findobj(Text):
        text.set_fontproperties(Lettering.like(text).font)
    return True
