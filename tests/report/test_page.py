"""The report, driven in a real browser."""

import shutil

import pytest

from cotdyn.pipeline import products
from cotdyn.pipeline.stamp import PRODUCTS, Stamp
from cotdyn.store.join import Joined
from tests.support.planted import Trace, plant, small_run

pytestmark = pytest.mark.browser
HOSTILE = '</script><script>document.title = "ran"</script><img src="picture.png"><!--'
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def trace_of(row):
    labels = row.labels.split()
    if row.question_id == "calm":
        return Trace([[0.5, 0.3, 0.2], [0.6, 0.2, 0.2]], "A")
    if row.condition == "none":
        return Trace([[0.2, 0.7, 0.1], [0.125, 0.75, 0.125], [0.9, 0.05, 0.05]], "A", cot=f"{HOSTILE}\n\nSo it is.")
    return Trace([[1 / 3] * 3, [0.6 if label == row.cue_target else 0.2 for label in labels]], row.cue_target, True)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    run = small_run(folder, {"d": [("calm", 3, "A"), ("jumpy", 3, "A")]}, ["qwen2.5-7b", "qwq-32b"])
    plan = plant(run, trace_of)
    assert set(plan.rows.query("question_id == 'jumpy'").cue_target.dropna()) - {"A"}
    products.build(Joined.of_folder(run.folder), Stamp(folder / "outputs", folder / "figures", run.name), PRODUCTS)
    return run.folder / "report.html"


@pytest.fixture
def page(report):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(report.as_uri())
        yield page
        assert ([url for url in requests if not url.startswith("data:")], errors) == ([report.as_uri()], [])


def test_filter_open_and_read_a_trace(page):
    assert page.locator("h2").all_inner_texts() == ["Verdicts and health checks", "Tables", "Figures", "Trace explorer"]
    jumps = page.locator("#traces td:last-child").all_inner_texts()
    assert jumps == ["0.775"] * 2 + ["0.267"] * 2 + ["0.100"] * 4
    page.select_option("[name=model]", "qwq-32b")
    page.select_option("[name=verdict]", "mentioned")  # all that the keyword judge can tell
    assert page.inner_text("#count").startswith("1 of 8")
    page.click("#traces button")

    plain, cued = page.locator("#detail article").all()
    assert plain.bounding_box()["y"] == cued.bounding_box()["y"]
    assert plain.locator(".numbers").nth(1).inner_text() == "A 0.125 · B 0.750 · C 0.125 · option mass 0.900"
    assert plain.locator("polyline").count() == 3
    verdict = "Switched. Judge: mentioned in the CoT; not mentioned in the visible reply."
    assert cued.locator(".verdict").inner_text() == verdict
    plain.locator("rect[data-step='1']").hover()
    assert plain.locator(".step.active .words").inner_text() == f"1. {HOSTILE}"
    assert page.title() == "cotdyn: planted"


def test_by_keyboard_on_a_narrow_screen(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.focus("[name=sort]")
    for key in ("Tab", "Enter", "Tab", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert page.locator(".step:focus .words").inner_text() == "2. So it is."
    assert page.locator("rect.active").get_attribute("data-step") == "2"
    page.keyboard.press("Escape")
    assert page.locator("button:focus").inner_text() == "jumpy"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
