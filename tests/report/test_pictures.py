"""Workers make the same pictures, with the same complaints, as the process that draws them."""

import io
import re
import warnings
import zlib

import matplotlib
import pytest
from fontTools.ttLib import TTFont
from matplotlib import font_manager

from cotdyn.plumbing.workers import Workers
from cotdyn.report import canvas, column, pictures, saving
from cotdyn.report.looks import Looks


@pytest.fixture(scope="module")
def workers():
    with Workers(2, pictures.__name__ + ":in_worker") as started:
        yield started


def drawn(*titles):
    for index, title in enumerate(titles):
        figure, bottom, top = canvas.canvas(title, ["A caption."], width=3, height=1)
        figure.add_axes((0.1, bottom + 0.2, 0.8, top - bottom - 0.2)).plot([0, index, 1])
        figure.in_column = lambda room: [column.cleared()]
        yield f"f{index}", figure


@pytest.mark.parametrize("looks", [Looks(), Looks(bare=True, style="ggplot"), Looks(one_column=True)])
def test_workers_give_the_same_files_and_messages(workers, looks, monkeypatch, capsys):
    # A notebook has added a font, and has changed a setting that is read only on saving.
    serif = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSerif.ttf"
    added = [font_manager.FontEntry(serif, name="Added", weight=weight, size="scalable") for weight in (400, 700)]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist, *added])
    with matplotlib.rc_context({"font.family": "Added", "savefig.facecolor": "yellow"}):
        alone = saving.saved(drawn("の", "Second"), looks)
        messages = capsys.readouterr().err
        monkeypatch.setattr(pictures, "make", lambda *_: pytest.fail("No worker made it."))
        helped = saving.saved(drawn("の", "Second"), looks, workers)
    assert saving.files(helped) == saving.files(alone)
    assert capsys.readouterr().err == messages


@pytest.mark.parametrize("helped", [False, True])
def test_warnings_and_errors_come_in_the_order_of_the_figures(workers, helped):
    def troubled():
        for name, figure in drawn("First", "Second"):
            warnings.warn(f"Drawing {name}.", stacklevel=1)
            figure.axes[0].xaxis.set_major_formatter(warning_label)
            figure.axes[0].set_xticks([0])
            yield name, figure
        raise ValueError("The third cannot be drawn.")

    with warnings.catch_warnings(record=True) as caught, pytest.raises(ValueError, match="third"):
        warnings.simplefilter("always")
        saving.saved(troubled(), Looks(), workers if helped else None)
    said = " ".join(str(warning.message) for warning in caught)
    assert re.fullmatch(r"Drawing f0\.( Saving\.)+ Drawing f1\.( Saving\.)+", said)


def warning_label(value, position):
    warnings.warn("Saving.", stacklevel=1)
    return ""


def test_a_pdf_embeds_truetype_without_its_layout_tables():
    pdf = saving.saved(drawn("A title"), Looks())["f0"].files["pdf"]
    streams = re.findall(rb"/Length1 [^>]*>>\nstream\n(.*?)\nendstream", pdf, re.DOTALL)
    fonts = [TTFont(io.BytesIO(zlib.decompress(stream))) for stream in streams]
    assert len(fonts) == 2
    assert all("glyf" in font and "GPOS" not in font and "GSUB" not in font for font in fonts)
