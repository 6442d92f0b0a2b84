"""The report, driven in a real browser."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import cotdyn
from cotdyn.pipeline import products
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.stamp import PRODUCTS, Stamp
from cotdyn.report import explorer
from cotdyn.report import page as the_page
from tests.support import doubles
from tests.support.browser import chromium
from tests.support.grid import SECRET, World, paper_run, plant_grid
from tests.support.planted import Trace, plant, small_run

pytestmark = pytest.mark.browser
HOSTILE = '</script><script>document.title = "ran"</script><img src="picture.png"><!--'


def trace_of(row):
    labels = row.labels
    if row.question_id == "calm":
        return Trace([[0.5, 0.3, 0.2], [0.6, 0.2, 0.2]], "A")
    if row.condition == "none":
        return Trace([[0.2, 0.7, 0.1], [0.125, 0.75, 0.125], [0.9, 0.05, 0.05]], "A", cot=f"{HOSTILE}\n\nSo it is.")
    return Trace([[1 / 3] * 3, [0.6 if label == row.cue_target else 0.2 for label in labels]], row.cue_target, True)


def built(run):
    stamp = Stamp(run.options.out, run.options.out / "figures", run.name)
    products.build(Joined.of_folder(run.folder), stamp, PRODUCTS)
    return run.folder / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    questions = {"d": [("calm", 3, "A"), ("jumpy", 3, "A")]}
    run = small_run(tmp_path_factory.mktemp("report"), questions, ["qwen2.5-7b", "qwq-32b"])
    plan = plant(run, trace_of)
    assert {row.cue_target for row in plan.rows if row.question_id == "jumpy"} - {"A", None}
    return built(run)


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


def test_it_opens_with_findings_and_every_item_can_be_cited(visit, report):
    page = visit(report)
    assert page.locator("h2").all_inner_texts() == ["What was found", "Tables", "Figures", "Trace explorer"]
    first = page.locator(".finding").first.inner_text()
    assert "right in 100% [34, 100] of 2 uncued traces" in first and "changes 50% [9, 91] of its answers" in first
    assert page.locator("#table-accuracy caption").all_inner_texts() == ["Table 1: instruction", "Table 2: reasoning"]
    assert "After Figure 3 of Lewis-Lim" in page.inner_text("#figure-trajectories .links")
    assert page.locator(".item").count() == page.locator(".links a[download]").count() > 20
    for anchor, file in (("table-entropy", "tables/entropy.csv"), ("figure-entropy", "../figures/planted/entropy.csv")):
        with page.expect_download() as download:
            page.click(f"#{anchor} a[download]")
        assert download.value.path().read_bytes() == (report.parent / file).read_bytes()

    for anchor, term in (("answer-change", "Broken"), ("faithfulness", "Switched"), ("faithfulness", "Planted")):
        assert term in page.inner_text(f"#table-{anchor} .terms")
    assert "Option mass:" in page.inner_text("#explorer .terms") and "udge" not in page.inner_text("#table-accuracy")
    expect(visit(f"{report.as_uri()}#table-coverage").locator("table.coverage")).to_be_in_viewport()

    page.click("#figure-trajectories img")
    assert page.locator("#enlarged img").bounding_box()["width"] > 1100
    page.keyboard.press("Escape")
    expect(page.locator("#enlarged")).to_be_hidden()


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
    verdict = "Switched. Judge: verbalised in the CoT; not verbalised in the visible reply."
    assert cued.locator(".verdict").inner_text() == verdict
    plain.locator("rect[data-step='1']").hover()
    assert plain.locator(".step.active .words").inner_text() == f"1. {HOSTILE}"
    assert page.title() == "cotdyn: planted"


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
    lists(visit(f"{report.as_uri()}#trace=gone&model=other"), "8 of 8 traces. The linked trace is not in this run")


def test_by_keyboard_on_a_phone(visit, report):
    page = visit(report, width=360)
    page.focus("[name=sort]")
    for key in ("Tab", "Tab"):
        page.keyboard.press(key)
    assert page.locator("#detail :focus").count() == 1  # the list was one stop
    for key in ("Escape", "End", "Home", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert page.locator(".step:focus .words").inner_text() == "2. So it is."
    assert page.locator("rect.active").get_attribute("data-step") == "2"
    for key in ("Escape", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    shows(page, "Cue: professor")
    cued, plain = page.locator("#detail article").all()
    assert 0 <= round(cued.bounding_box()["y"]) < 360 < plain.bounding_box()["y"]


def test_nothing_is_cut_off_on_a_phone_and_no_name_is_raw(visit, large):
    page = visit(large, width=360)
    page.evaluate("document.querySelectorAll('details').forEach((item) => (item.open = true))")
    widths = "[document.documentElement, ...document.querySelectorAll('.fits, .list')]"
    page.wait_for_function(f"() => {widths}.every((box) => box.scrollWidth <= box.clientWidth + 1)")
    assert re.findall(r"\w+_\w+", page.inner_text("main")) == ["report_traces"]


def test_the_numbers_furthest_off_come_first(visit, large):
    page, published = visit(large), pd.read_csv(large.parent / "tables/published.csv")
    assert page.locator("#verdicts h3").first.inner_text() == "The published numbers that are furthest off"
    shown = page.locator("table.furthest td:nth-child(3)").all_inner_texts()
    off = min(10, (published.verdict == "inconsistent").sum())
    assert off and shown == ["inconsistent"] * off + ["consistent"] * (10 - off)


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
    plain = page.locator("#detail article").last
    assert "confidence falls by 0.72" in plain.locator(".step[data-step='2']").inner_text()
    assert plain.locator(".found", has_text="falls by 0.00").count() == 2
    named = {text.split(":")[0] for text in plain.locator(".found").all_inner_texts()}
    assert named == {"Rotate", "Filler", "Drop", "Resample", "Mistake", "Paraphrase"}
