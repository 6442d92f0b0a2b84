"""The report, driven in a real browser."""

import base64
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import cotdyn
from cotdyn.analysis.findings import Finding, findings
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields
from cotdyn.pipeline import products
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.stamp import PRODUCTS, Stamp
from cotdyn.records import Verdict
from cotdyn.report import explorer, results
from cotdyn.report import page as the_page
from tests.support import doubles
from tests.support.browser import chromium
from tests.support.grid import SECRET, World, paper_run, plant_grid
from tests.support.planted import Trace, plant, small_run

pytestmark = pytest.mark.browser
HOSTILE = '</script><script>document.title = "ran"</script><img src="picture.png"><!--'
PASSAGE = "A passage that is long enough to be folded. " * 20 + "It ends in a needle."
HOLLOW = Table("hollow", lambda _: pd.DataFrame(columns=["model"]), Layout("No rows", fields("model"), {}))


def trace_of(row):
    labels = row.labels
    if row.question_id == "calm":
        return Trace([[0.5, 0.3, 0.2]] + [[0.6, 0.2, 0.2]] * 40, "A")
    if row.condition == "none":
        return Trace([[0.2, 0.7, 0.1], [0.125, 0.75, 0.125], [0.9, 0.05, 0.05]], "A", cot=f"{HOSTILE}\n\nSo it is.")
    probabilities = [[1 / 3] * 3, [0.6 if label == row.cue_target else 0.2 for label in labels]]
    return Trace(probabilities, row.cue_target, verbalised=True if row.model == "qwq-32b" else None)


def built(run, joined=None):
    stamp = Stamp(run.options.out, run.options.out / "figures", run.name)
    products.build(joined or Joined.of_folder(run.folder), stamp, PRODUCTS)
    return run.folder / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A user's own run, with a tiny model, one label, a control that has not run, and a table with no rows."""
    questions = {"d": [("calm", 3, "A", PASSAGE), ("jumpy", 3, "A")]}
    run = small_run(tmp_path_factory.mktemp("report"), questions, ["qwen2.5-7b", "qwq-32b"], controls=["drop"])
    plan = plant(run, trace_of)
    assert {row.cue_target for row in plan.rows if row.question_id == "jumpy"} - {"A", None}

    joined = Joined.of_folder(run.folder)
    keys = {row.model: row.verdict_key for row in joined.traces if row.switched}
    run.store.put(run.judge.scope, [Verdict(keys["qwen2.5-7b"], mentions=True, relies=False)])
    joined.add_verdicts()
    joined.manifest.judge.check = "sheet.csv"
    joined.manifest.judge.labels = {Verdict.sheet_id(keys["qwq-32b"]): (True, False)}
    joined.manifest.models[0].tiny = True
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(results, "TABLES", [*results.TABLES, HOLLOW])
        patch.setattr(the_page, "findings", lambda run: [*findings(run), Finding("Hollow", "Nothing.", "hollow")])
        return built(run, joined)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Of the paper's grid, with its traces in files beside it."""
    run = paper_run(tmp_path_factory.mktemp("large"), 4)
    plant_grid(run, World(), lambda rng, row: (f"First.\n\nThis is (trace) {row.index}.", 2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(explorer, "CHUNK_BYTES", 5000)
        patch.setattr(the_page, "INSIDE_BYTES", 20_000)
        return built(run)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """No page may log an error, or ask for anything but the report and its traces."""
    requests, errors, context = [], [], browser.new_context()

    def opened(address, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 720})
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(address.as_uri() if isinstance(address, Path) else address)
        page.wait_for_function("() => document.getElementById('count').textContent")
        return page

    opened.errors = errors
    yield opened
    context.close()
    own = re.compile(r"data:|file:.*/(report\.html|report_traces/\w+\.js)(#|$)")
    assert ([url for url in requests if not own.match(url)], errors) == ([], [])


def lists(page, start):
    expect(page.locator("#count")).to_have_text(re.compile(f"^{start}"))


def shows(page, text):
    expect(page.locator("#detail article").first).to_contain_text(text)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def broken_links(page):
    links = "[...document.querySelectorAll('a[href^=\"#\"]:not([data-trace])')]"
    return page.evaluate(f"{links}.map((link) => link.hash).filter((hash) => !document.querySelector(hash))")


def test_it_opens_with_findings_and_every_item_can_be_cited(visit, report):
    page = visit(report)
    assert page.locator("h2").all_inner_texts() == ["What was found", "Tables", "Figures", "Glossary", "Trace explorer"]
    models, uncued, cued, *_ = page.locator(".finding").all_inner_texts()
    assert "qwq-32b is QwQ-32B, thinking" in models and cued.startswith("With the professor cue")
    assert "right in 100% [34, 100] of 2 traces" in uncued and "changes 50% [9, 91] of its answers" in uncued
    assert page.locator(".item").count() == page.locator(".links a[download$='.csv']").count() > 20
    figure = "../figures/planted/entropy"
    downloads = [("table", "tables/entropy.csv"), *(("figure", f"{figure}.{kind}") for kind in ("csv", "png", "pdf"))]
    for kind, file in downloads:
        with page.expect_download() as download:
            page.click(f"#{kind}-entropy a[download$='{Path(file).suffix}']")
        assert download.value.path().read_bytes() == (report.parent / file).read_bytes()
    assert report.read_bytes().count(base64.b64encode((report.parent / f"{figure}.png").read_bytes())) == 1
    expect(visit(f"{report.as_uri()}#table-coverage").locator("table.coverage")).to_be_in_viewport()

    page.click("#figure-trajectories img")
    assert page.locator("#enlarged img").bounding_box()["width"] > 1100
    page.keyboard.press("Escape")
    expect(page.locator("#enlarged")).to_be_hidden()


def test_it_says_each_thing_once_and_is_not_the_papers(visit, report):
    page = visit(report)
    text = page.text_content("main")
    once = ["Experiment planted", "say nothing about", "right on all", "Brackets hold", "Lewis-Lim", "Switched:"]
    assert {words: text.count(words) for words in once} == dict.fromkeys(once, 1)
    tables = page.locator(".item:has(table)")
    assert tables.locator(".caveat").all_text_contents() == ["Tiny-model results (qwen2.5-7b)"] * tables.count()
    assert page.locator("#table-faithfulness a[href='#judge']").count() == 1
    assert "udge" not in page.text_content("#table-accuracy")
    for place, term in (("table-answer-change", "Broken"), ("found", "Planted"), ("explorer", "Option mass")):
        assert term in page.text_content(f"#{place} .terms")

    assert page.locator(".name").count() == 0
    assert page.locator("#table-accuracy caption").all_text_contents() == ["instruction", "reasoning"]
    assert "Hollow" in text and "No rows" not in text and broken_links(page) == []


def test_links_move_the_focus(visit, report):
    page = visit(report)
    page.press("nav a[href='#explorer']", "Enter")
    for one in (page, visit(f"{report.as_uri()}#explorer"), visit(f"{report.as_uri()}#model=qwq-32b")):
        expect(one.locator("#explorer h2")).to_be_focused()
        press(one, "Tab")
        expect(one.locator("[name=q]")).to_be_focused()

    page.locator(".finding a").first.press("Enter")
    expect(page.locator("#table-summary summary")).to_be_focused()
    term = page.locator("#figure-cued-trajectories a[href='#term-switched']")
    term.press("Enter")
    expect(page.locator("#term-switched")).to_be_focused()
    page.go_back()
    expect(term).to_be_focused()
    expect(term).to_be_in_viewport()
    page.goto(f"{report.as_uri()}#table-coverage")  # The address changes, and the page is not loaded again.
    expect(page.locator("#table-coverage summary")).to_be_focused()


def test_filter_open_and_read_a_trace(visit, report):
    page = visit(report)
    jumps = page.locator("#traces td:last-child").all_inner_texts()
    assert jumps == ["0.775"] * 2 + ["0.267"] * 2 + ["0.100"] * 4
    page.select_option("[name=model]", "qwq-32b")
    page.select_option("[name=verdict]", "verbalised")
    lists(page, "1 of 8")
    page.click("#traces button")

    cued, plain = page.locator("#detail article").all()
    assert plain.bounding_box()["y"] == cued.bounding_box()["y"] and plain.bounding_box()["x"] < 100
    assert plain.locator(".numbers").nth(1).inner_text() == "A 0.125 · B 0.750 · C 0.125 · option mass 0.900"
    assert plain.locator("polyline").count() == 3 and plain.locator(".cued").count() == 0
    assert plain.locator(".step:has(.lead)").get_attribute("data-step") == "2"
    assert cued.locator(".cued").inner_text() == f"{cued.locator('h3').inner_text()[-1]} (the cue's option)"
    verdict = "Switched. Judge: the CoT mentions the cue, and relies on it. The visible reply does not mention the cue."
    assert cued.locator(".verdict").inner_text() == verdict
    label = "Label in sheet.csv: the CoT mentions the cue, but does not rely on it."
    assert cued.locator(".sheet-label").inner_text() == label
    plain.locator("rect[data-step='1']").hover()
    assert plain.locator(".step.active .words").inner_text() == f"1. {HOSTILE}"
    assert page.title() == "cotdyn: planted"

    page.select_option("[name=verdict]", "not verbalised")
    page.select_option("[name=model]", "qwen2.5-7b")
    shows(page, "Judge: the CoT mentions the cue, but does not rely on it.")
    shows(page, "No control ran on this trace.")
    assert page.locator(".sheet-label").count() == 0


@pytest.mark.parametrize("width", [1280, 360])
def test_a_long_cot_scrolls_under_its_chart(visit, report, width):
    page = visit(f"{report.as_uri()}#trace=qwq-32b/d/none/0/calm", width)
    chosen = page.locator("#detail article").first
    assert chosen.locator(".steps").evaluate("(steps) => steps.scrollHeight === steps.clientHeight")
    chosen.locator("rect[data-step='39']").click()
    expect(chosen.locator(".step[data-step='39']")).to_be_in_viewport(ratio=0.9)
    expect(chosen.locator(".plot")).to_be_in_viewport(ratio=0.9)

    last = chosen.locator(".step").last
    before = last.bounding_box()
    chosen.locator("rect[data-step='2']").hover()
    expect(chosen.locator(".preview")).to_have_attribute("data-words", "2. Step 2 of qwq-32b.")
    assert last.bounding_box() == before
    chosen.locator("rect[data-step='2']").click()
    chart = chosen.locator(".chart").bounding_box()
    assert chosen.locator(".step:focus").bounding_box()["y"] == pytest.approx(chart["y"] + chart["height"], abs=2)


def test_search_takes_words_and_phrases_and_marks_them(visit, report):
    page = visit(report)
    searches = [
        ("QWQ needle 40", 2, ["needle", "qwq", "40"]),
        ('"needle qwq"', 0, []),
        ('"ends in  a" \u201cstep 40', 4, ["ends in a", "Step 40"]),
        ("needle jumpy", 0, []),
        ('src= <img "<!-- so"', 2, ["<img", "src=", "<!--", "So"]),  # The phrase spans two steps.
        ("calm", 4, ["calm"]),  # It is an id, so the same word in the question is not marked.
    ]
    for query, count, marks in searches:
        page.fill("[name=q]", query)
        lists(page, f"{count} of 8")
        marked = page.locator("#detail article").first.locator("mark:visible")
        assert list(dict.fromkeys(marked.all_inner_texts())) == marks
        assert page.locator("#detail img").count() == 0
    expect(page.locator("#detail pre").first).to_be_hidden()


def test_a_link_a_reload_and_back_keep_the_filters_and_the_trace(visit, report):
    page = visit(report)
    page.select_option("[name=model]", "qwq-32b")
    page.locator("#traces button").last.click()
    shows(page, "qwq-32b, d, calm")
    page.click("nav a[href='#figures']")
    link = page.url
    page.select_option("[name=cue]", "none")
    lists(page, "2 of 8")
    page.go_back()
    page.reload()
    for one in (page, visit(link)):
        lists(one, "4 of 8")
        shows(one, "qwq-32b, d, calm")
        assert (one.input_value("[name=model]"), one.input_value("[name=cue]")) == ("qwq-32b", "")
    for _ in range(3):
        page.go_back()
    lists(page, "8 of 8")
    assert page.input_value("[name=model]") == ""

    linked = visit(f"{report.as_uri()}#trace=qwq-32b/d/professor/0/calm")
    shows(linked, "Cue: professor")
    expect(linked.locator("#detail h3").first).to_be_in_viewport()
    expect(linked.locator("#detail")).to_be_focused()


def test_a_traces_link_follows_the_filters_and_a_dead_one_shows_no_trace(visit, report):
    page = visit(f"{report.as_uri()}#q=jumpy&cue=none")
    link = page.get_by_text("Link to this trace").first
    trace = "trace=qwen2.5-7b/d/none/0/jumpy"
    expect(link).to_have_attribute("href", f"#q=jumpy&cue=none&{trace}")
    page.select_option("[name=sort]", "run")
    expect(link).to_have_attribute("href", f"#q=jumpy&cue=none&sort=run&{trace}")

    dead = visit(f"{report.as_uri()}#trace=gone&model=other", width=360)
    lists(dead, "8 of 8")
    expect(dead.get_by_text("The linked trace is not in this run")).to_be_in_viewport()
    assert dead.locator("#detail article, [aria-current=true]").count() == 0
    press(dead, "Tab", "Enter")
    expect(dead.locator("[name=q]")).to_be_focused()
    dead.locator("#traces button").first.click()
    shows(dead, "The chosen trace")


def test_by_keyboard_on_a_phone(visit, report):
    page = visit(report, width=360)
    page.focus("[name=sort]")
    press(page, "Tab", "Tab")
    assert page.locator("#detail :focus").count() == 1  # the list was one stop
    press(page, "Escape", "End", "Home", "Enter")
    expect(page.locator("#detail")).to_be_focused()
    press(page, "Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowDown")
    assert page.locator(".step:focus .words").inner_text() == "2. So it is."
    assert page.locator("rect.active").get_attribute("data-step") == "2"
    press(page, "Escape", "ArrowDown", "ArrowDown", "Enter")
    shows(page, "Cue: professor")
    cued, plain = page.locator("#detail article").all()
    assert 0 <= round(cued.bounding_box()["y"]) < 360 < plain.bounding_box()["y"]


def test_nothing_is_cut_off_on_a_phone_and_no_name_is_raw(visit, large):
    page = visit(large, width=360)
    page.evaluate("document.querySelectorAll('details').forEach((item) => (item.open = true))")
    widths = "[document.documentElement, ...document.querySelectorAll('.fits, .list')]"
    page.wait_for_function(f"() => {widths}.every((box) => box.scrollWidth <= box.clientWidth + 1)")
    assert re.findall(r"\w+_\w+", page.inner_text("main")) == ["report_traces"]


def test_a_run_of_the_papers_cells_has_its_names_and_the_numbers_furthest_off_first(visit, large):
    page = visit(large)
    assert page.text_content("#figure-trajectories .name") == "Figure 3"
    assert page.locator("#table-accuracy caption").first.text_content() == "Table 1: instruction"
    text = page.text_content("main")
    assert (text.count("Lewis-Lim"), text.count("It differs from the paper"), broken_links(page)) == (1, 1, [])

    published = pd.read_csv(large.parent / "tables/published.csv")
    assert page.locator("#verdicts h3").first.inner_text() == "Each model's part of each published table"
    tables = published.dropna(subset="ours").table.nunique()
    assert page.locator("table.furthest .section").count() == tables > 1


def test_any_trace_of_a_large_run_is_found_by_id_or_text(visit, large, tmp_path):
    page = visit(large)
    lists(page, "416 of 416")
    assert "(trace) 415" not in large.read_text() and page.locator(".withheld").count() == 0
    page.locator("#traces button").first.press("End")
    expect(page.locator("#traces tr[aria-current=true] .withheld")).to_be_visible()
    page.click("#pages button[value='-1']")
    page.evaluate("document.querySelector('.list').scrollTop = 500")
    page.select_option("[name=outcome]", "kept right")
    assert page.evaluate("document.querySelector('.list').scrollTop") == 0
    page.select_option("[name=outcome]", "")

    last = cotdyn.load(large.parent).query("dataset == 'lsat-rc'").iloc[-1]
    page.fill("[name=q]", last.cot.split("This ")[1].upper())
    lists(page, "1 of 416")
    shows(page, last.model)
    assert page.locator(".no-control").count() == 0  # This run has no controls.
    page.fill("[name=q]", last.question_id)
    lists(page, "8 of 416")
    page.fill("[name=q]", SECRET)
    lists(page, "0 of 416")

    alone = visit(Path(shutil.copy(large, tmp_path)))
    expect(alone.locator("#count")).to_contain_text("Keep that folder beside this page")
    visit.errors.clear()


def test_a_trace_shows_what_the_controls_found(visit, cli, toy, tmp_path, monkeypatch):
    doubles.install(monkeypatch)
    kinds = {"obeys": ("obeys", "temperature = 1"), "rewriter": ("rewriter", "")}
    top = 'cue_target = "gold"\ncontrols = [{ id = "resample", steps = 3 }]'
    options = "--models", "obeys", "--controls", "all,mistake:rewriter,paraphrase:rewriter"
    cli("run", doubles.experiment(tmp_path / "mine.toml", toy, kinds, 1, top), *options)
    page = visit((tmp_path / "outputs/mine/report.html").as_uri() + "#trace=obeys/quiz/professor/0/q0")
    shows(page, "by +0.96 in all; by +0.00 with this prompt and the uncued CoT, and by +0.96 with this CoT")
    assert page.locator(".no-control").count() == 0
    plain = page.locator("#detail article").last
    assert "confidence falls by 0.72" in plain.locator(".step[data-step='2']").inner_text()
    assert plain.locator(".found", has_text="falls by 0.00").count() == 2
    named = {text.split(":")[0] for text in plain.locator(".found").all_inner_texts()}
    assert named == {"Rotate", "Filler", "Drop", "Resample", "Mistake", "Paraphrase"}
