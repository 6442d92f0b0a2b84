"""What a terminal shows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotdyn.layout.text_table import Row, TextTable
from cotdyn.report.terminal import lines_of
from tests.support.grid import World, paper_run, plant_grid

CELLS = st.lists(st.text("ab-/1", min_size=1, max_size=32), max_size=5).map(" ".join)


@given(
    st.integers(2, 9).flatmap(lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n), min_size=1, max_size=4)),
    st.integers(0, 2),
    st.integers(40, 160),
)
def test_no_word_is_split_or_lost_and_no_line_is_too_long(cells, left, room):
    header, *rows = [[f"{cell} x" for cell in row] for row in cells]
    lines = [line for line, _ in lines_of(TextTable("t", "x", header, list(map(Row, rows)), [], left), room)]
    words = {word.removesuffix(":") for line in lines for word in line.split() if "─" not in word}
    assert words - {word for cell in header for word in cell.split()} <= {
        w for row in rows for c in row for w in c.split()
    }
    assert words >= {word for row in rows for cell in row for word in cell.split()}
    assert max(map(len, lines)) <= room


@pytest.mark.slow
def test_verify_fits_a_screen_and_gives_the_rest_on_request(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("cotdyn.plumbing.hub.offline", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    plant_grid(paper_run(tmp_path / "outputs", 2), World())
    short, full = (cli("verify", "paper", "--limit", 2, *more).stdout.splitlines() for more in ([], ["--full"]))
    assert len(short) <= 26 and len(full) > 281 and max(map(len, full)) <= 80
    assert short[1] == full[1] == "paper against the published numbers: undecided, in all 22 parts"
    assert "After the paper's Table 4." in cli("tables", "paper", "--limit", 2).stdout


def test_tables_prints_the_papers_and_others_by_name_and_says_each_thing_once(cli, experiment):
    usual = cli("tables", experiment).stdout
    assert "Accuracy (%)" in usual and "Traces per cell" not in usual and "coverage" in usual.partition("--show")[2]
    named = cli("tables", experiment, "--show", "coverage").stdout
    assert "Traces per cell" in named and "Accuracy (%)" not in named
    everything = cli("tables", experiment, "--show", "all").stdout
    assert "Traces per cell" in everything and "After the paper" not in everything
    assert everything.count("Brackets hold") == everything.count("Experiment ") == 1
    assert "Did you mean 'coverage'" in cli("tables", experiment, "--show", "covrage", status=1).stderr
