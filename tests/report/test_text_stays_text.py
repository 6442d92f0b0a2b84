import csv
import io
from pathlib import Path

from markdown_it import MarkdownIt

from cotdyn.layout.text_table import Row, TextTable
from cotdyn.plumbing import csv_text
from cotdyn.report.markup import markdown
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


def test_an_escape_in_a_name_reaches_neither_the_terminal_nor_a_table(cli, quick):
    name = "a\x1b]0;title\x07\x1b[2Jb\x9b"
    rows = [one | {"model": name, "dataset": name, name: 1} for one in ROWS]
    result = cli("import", save(f"{name}.jsonl", rows), "--name", "mine")
    shown = [result.output, cli("tables", name, status=1).output, cli("status", "mine").output]
    shown += [path.read_text() for path in Path("outputs/mine/tables").iterdir()]
    assert "title" in result.output and not set("".join(shown)) & set("\x1b\x07\x9b")
