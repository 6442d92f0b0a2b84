import csv
import io
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from cotdyn.plumbing import csv_text
from cotdyn.report.table import Row, Table, latex, markdown

AWKWARD = ["a|b", "<b>x</b> & *y*", r"100% $x_1^2$ #1 {\input{z}} ~", "[link](x) `code`", "=1+1", "−2 ± 3 × 4"]
TABLE = Table("t", "A & B", ["Name", "n"], [Row([text, "1"], "[1] part_one") for text in AWKWARD], ["50% <done>"])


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
    _, first, second = latex(Table("t", "Long", ["Name", "n"], rows, [])).split(r"\begin{table*}")
    assert "model 0" in first and "model 0" not in second and second.index("model 1") < second.index("row")
    assert (first + second).count("row ") == 60


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_latex_compiles(tmp_path):
    document = (
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}" + f"\n{latex(TABLE)}\\end{{document}}"
    )
    (tmp_path / "t.tex").write_text(document)
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True)
    shown = subprocess.run(["pdftotext", "t.pdf", "-"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "<b>x</b> & *y*" in shown and "input{z}" in shown
