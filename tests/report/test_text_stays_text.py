import csv
import io
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from cotdyn.layout.text_table import Row, TextTable
from cotdyn.plumbing import csv_text
from cotdyn.report.markup import latex, markdown
from tests.support.grid import World, paper_run, plant_grid
from tests.support.imports import ROWS, save

AWKWARD = ["a|b", "<b>x</b> & *y*", r"100% $x_1^2$ #1 {\input{z}} ~", "[link](x) `code`", "=1+1", "−2 ± 3 × 4"]
TABLE = TextTable("t", "A & B", ["Name", "n"], [Row([text, "1"], "[1] part_one") for text in AWKWARD], ["50% <done>"])


def test_markdown():
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown(TABLE))
    cells = [token.children for token in tokens if token.type == "inline"]
    plain = ["".join(part.content for part in cell) for cell in cells if all(part.type == "text" for part in cell)]
    assert {*AWKWARD, "50% <done>"} <= set(plain)


def test_csv():
    text = csv_text([["=1+1", "@x", 'a,\n"b"', -2.5, float("nan")]])
    assert list(csv.reader(io.StringIO(text))) == [["'=1+1", "'@x", 'a,\n"b"', "-2.5", ""]]


def test_latex():
    assert r"100\% \$x\_1\textasciicircum{}2\$ \#1 \{\textbackslash{}input\{z\}\} \textasciitilde{} & 1 \\" in latex(
        TABLE
    )


def test_a_long_latex_table_names_the_section_in_every_float():
    rows = [Row([f"row {i}", "1"], f"model {i // 30}") for i in range(60)]
    _, first, second = latex(TextTable("t", "Long", ["Name", "n"], rows, [])).split(r"\begin{table*}")
    assert "model 0" in first and "model 0" not in second and second.index("model 1") < second.index("row")
    assert (first + second).count("row ") == 60


needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


def compiled(folder, tables):
    """The PDF's text. Each table has its own pages, as LaTeX holds only so many floats at once."""
    body = "\\clearpage\n".join(tables)
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (folder / "t.tex").write_text(f"{start}\n{body}\\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0 and "Float too large" not in done.stdout, done.stdout[-2000:]
    return subprocess.run(["pdftotext", "t.pdf", "-"], cwd=folder, capture_output=True, text=True).stdout


@needs_latex
def test_latex_compiles(tmp_path):
    shown = compiled(tmp_path, [latex(TABLE)])
    assert "<b>x</b> & *y*" in shown and "input{z}" in shown


@needs_latex
@pytest.mark.slow
def test_every_table_of_the_study_and_of_the_papers_grid_compiles(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("cotdyn.plumbing.hub.offline", lambda: True)
    plant_grid(paper_run(tmp_path / "outputs", 2), World())
    cli("tables", "paper", "--limit", 2)
    cli("tables", "study")
    shown = compiled(tmp_path, [path.read_text() for path in sorted(Path("outputs").glob("*/tables/*.tex"))])
    assert "r1-llama-8b" in shown and "smollm3-3b-direct" in shown


def test_an_escape_in_a_name_reaches_neither_the_terminal_nor_a_table(cli, quick):
    name = "a\x1b]0;title\x07\x1b[2Jb\x9b"
    rows = [one | {"model": name, "dataset": name, name: 1} for one in ROWS]
    result = cli("import", save(f"{name}.jsonl", rows), "--name", "mine")
    shown = [result.output, cli("tables", name, status=1).output, cli("status", "mine").output]
    shown += [path.read_text() for path in Path("outputs/mine/tables").iterdir()]
    assert "title" in result.output and not set("".join(shown)) & set("\x1b\x07\x9b")
