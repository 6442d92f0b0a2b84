"""Tables and captions for LaTeX: their labels, their text, and what pdflatex makes of them."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from cotdyn.analysis.captions import Caveat
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.report import canvas, latex_text, saving, tables
from cotdyn.report.latex import bare_tabular, floats
from cotdyn.report.latex_text import escaped
from cotdyn.report.looks import Looks
from tests.report.test_text_stays_text import TABLE
from tests.support.grid import World, paper_run, plant_grid

PARTS = ["a b", "a-b", "50% {x}#~\\", "组", "a b"]
PARTED = TextTable(
    "my_table",
    "Title",
    ["Name", "n"],
    [Row([f"row {i}", "1"], part=part) for part in PARTS for i in range(50 if part == "a-b" else 1)],
    ["A note\n\\undefinedA\r\n\\undefinedB\r^^M\\undefinedC", Caveat.of("Tiny-model results", "they say little.")],
)


def labels(text):
    return re.findall(r"\\label{(.*?)}", text)


def test_latex():
    assert r"100\% \$x\_1\textasciicircum{}2\$ \#1 \{\textbackslash{}input\{z\}\} \textasciitilde{} & 1 \\" in floats(
        TABLE
    )


def test_a_long_latex_table_names_the_section_in_every_float():
    rows = [Row([f"row {i}", "1"], f"model {i // 30}") for i in range(60)]
    _, first, second = floats(TextTable("t", "Long", ["Name", "n"], rows, [])).split(r"\begin{table*}")
    assert "model 0" in first and "model 0" not in second and second.index("model 1") < second.index("row")
    assert (first + second).count("row ") == 60


needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


def compiled(folder, pieces):
    """The PDF's text, with every label referred to. Each piece has its own pages: LaTeX holds few floats at once."""
    body = "\\clearpage\n".join(pieces)
    files = "".join((folder / name).read_text() for name in re.findall(r"\\input{(.*?)}", body))
    references = " ".join(rf"\ref{{{label}}}" for label in labels(body + files))
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (folder / "t.tex").write_text(f"{start}\n{references}\n\n{body}\\end{{document}}")
    for _ in range(2):
        command = ["pdflatex", "-halt-on-error", "t.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    log = (folder / "t.log").read_text(errors="replace")
    assert not re.findall("Float too large|undefined|multiply.defined|Missing character", log)
    shown = subprocess.run(["pdftotext", "t.pdf", "-"], cwd=folder, capture_output=True, text=True).stdout
    return " ".join(shown.split())


@needs_latex
def test_latex_compiles(tmp_path):
    shown = compiled(tmp_path, [floats(TABLE)])
    assert "<b>x</b> & *y*" in shown and "input{z}" in shown


@needs_latex
@pytest.mark.slow
def test_every_table_of_the_pilot_and_of_the_papers_grid_compiles(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("cotdyn.plumbing.hub.offline", lambda: True)
    plant_grid(paper_run(tmp_path / "outputs", 2), World())
    cli("tables", "paper", "--limit", 2)
    cli("tables", "pilot")
    for name, model in (("paper", "r1-llama-8b"), ("pilot", "smollm3-3b-direct")):
        texts = [path.read_text() for path in sorted(Path("outputs", name, "tables").glob("*.tex"))]
        assert model in compiled(tmp_path, texts) and "U+" not in "".join(texts)


def test_each_float_has_a_label_of_its_own_after_its_caption():
    assert labels(floats(TABLE)) == ["tab:t"]
    text = floats(PARTED)
    assert labels(text)[:4] == ["tab:my_table", "tab:my_table:a-b", "tab:my_table:a-b:2", "tab:my_table:a-b:3"]
    assert len(set(labels(text))) == 1 + text.count(r"\caption") == 1 + len(re.findall(r"\\caption.*\n\\label", text))


def test_a_bare_tabular_has_every_part_and_no_float():
    code = "\n".join(line for line in bare_tabular(PARTED).splitlines() if not line.startswith("%"))
    assert code.startswith(r"\begin{tabular}") and code.count(r"\begin") == 1 and code.count("row ") == 54
    assert code.count(r"\textit") == len(PARTS) and not re.findall("caption|resizebox|A note", code)
    assert "% A note" in bare_tabular(PARTED)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("--bare, a---b", r"-\/-bare, a-\/-\/-b"),
        ('"a" `b`', r"\texttt{\char34}a\texttt{\char34} \textasciigrave{}b\textasciigrave{}"),
        ("the cue's 'all'", r"the cue's \textquotesingle{}all\textquotesingle{}"),
        ("≥ 2² → κ…", r"$\geq$ 2\textsuperscript{2} $\rightarrow$ $\kappa${\dots}"),
        ("'é' e\u0301 ï", r"\textquotesingle{}\'{e}\textquotesingle{} \'{e} \"{\i}"),
        ("水", "{[}U+6C34{]}"),
    ],
)
def test_escapes(text, expected):
    assert escaped(text) == expected


def test_one_message_names_the_tables_that_pdflatex_cannot_set(capsys):
    texts = [TABLE, PARTED, replace(TABLE, name="other", header=["水", "n"])]
    names = dict(tables.files({table.name: pd.DataFrame() for table in texts}, texts))
    (message,) = capsys.readouterr().err.splitlines()
    assert "组 (U+7EC4), 水 (U+6C34)" in message and "of my_table, other show" in message
    assert "t.tabular.tex" in names


@needs_latex
def test_every_character_that_is_not_reported_compiles(tmp_path):
    settable = " ".join(chr(code) for code in range(33, 0x2600) if latex_text._spelling(chr(code)))
    assert set("…≥≤²→“”‘’±−×–—") < set(settable)
    rows = [Row([settable[start : start + 40], "1"]) for start in range(0, len(settable), 40)]
    compiled(tmp_path, [floats(TextTable("t", "All", ["Name", "n"], rows, [settable]))])


@needs_latex
def test_a_document_takes_the_files_as_they_are(tmp_path, capsys):
    def draw():
        yield "my_figure", canvas.canvas("50% of a_b & c?", ['Give --bare ± "x".', "水"], width=1, height=1).figure

    files = saving.files(saving.saved(draw(), Looks(bare=True)))
    assert "captions of my_figure" in capsys.readouterr().err
    for name, content in [*files, *tables.files({"my_table": pd.DataFrame()}, [PARTED])]:
        (tmp_path / name).write_bytes(content)
    assert (tmp_path / "my_figure.txt").read_text() == '50% of a_b & c? Give --bare ± "x". 水\n'
    shown = compiled(tmp_path, [r"\input{my_figure.tex}", r"\input{my_table.tex}"])
    assert "Figure 1: 50% of a" in shown and 'c? Give --bare ± "x". [U+6C34]' in shown and "Table 6" in shown
    (tmp_path / "my_table.tabular.tex").write_text(bare_tabular(replace(PARTED, rows=PARTED.rows[-4:])))
    shown = compiled(tmp_path, [r"\fbox{\input{my_table.tabular.tex}}"])
    assert "Tiny-model results" in shown and "note" not in shown and "they say" not in shown
