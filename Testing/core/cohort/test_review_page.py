"""In Chromium, opened from disk and over HTTP."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from PIL import Image

from bayesvessel.cohort import output
from bayesvessel.cohort.cases import TRACK, Case, Outcome, Recipe
from bayesvessel.cohort.saved import open_cohort
from studies import table_of

MARKUP = '</script><img src=x onerror="document.title=1"> &amp;'
COUNT = 1000


def outcome(number):
    if number == 500:
        return Outcome(f"k{number}", error=MARKUP)
    doubt = {7: 0.5, 800: 0.9}.get(number, 0.0)
    values = {"doubt": doubt, "doubts": "end: lost" * bool(doubt), "mean_confidence": 1, "length_mm": 95 + number / 100}
    graded = {"percent": number % 90, "severity": number % 90, "category": "moderate or worse" * (number == 55)}
    if number in (7, 8):
        graded = {"finding": "occlusion" if number == 7 else "near-occlusion", "severity": 109 - number}
    return Outcome(f"k{number}", values | graded | {"start_reason": "left the scan", "end_reason": "too small"})


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("review") / "étude #1"
    for number in (800, 7):
        (out / "cases" / f"k{number}").mkdir(parents=True)
        for name in ("overview.png", "cpr.png", "stenosis.png"):
            Image.new("RGB", (number, 50)).save(out / "cases" / f"k{number}" / name)
        (out / "cases" / f"k{number}" / "report.html").write_text("A report")
    publish(out)
    return out


def publish(out, **changed):
    names = {800: MARKUP, 3: "right ICA", 4: "left ICA"}
    cases = [Case(n, f"k{n}", f"scan {n}.nrrd", names.get(n, "left")) for n in range(1, COUNT + 1)]
    outcomes = {case.key: outcome(case.row) for case in cases} | changed
    return output.publish(Recipe(TRACK, None, out, out, False, 1, show_paths=True), cases, outcomes)


@pytest.fixture(scope="module", params=["disk", "http"])
def address(request, out):
    if request.param == "disk":
        yield out.as_uri()
        return
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=out)) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=shutil.which("chromium") or pytest.skip("Chromium is not installed")
        )


@pytest.fixture
def page(browser, address):
    page, errors = browser.new_page(viewport={"width": 1500, "height": 900}), []
    page.on("pageerror", errors.append)
    page.asked = []
    page.on("request", lambda request: page.asked.append(request.url))
    page.goto(f"{address}/review.html")
    yield page
    page.close()
    assert not errors


def listed(page):
    return page.eval_on_selector_all("tbody tr:not([hidden])", "rows => rows.map(row => +row.cells[0].textContent)")


def widths(page, selector):
    return page.eval_on_selector_all(
        selector, "all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth)))"
    )


def test_failed_and_suspect_come_first_as_text_and_only_pictures_in_reach_load(page, out, address):
    assert listed(page)[:5] == [500, 800, 7, 1, 2]
    assert [entry.row for entry in open_cohort(out).entries] == listed(page)
    assert page.inner_text("tr.failed .remark") == MARKUP
    assert page.inner_text("tr.check .title") == f"scan 800.nrrd, {MARKUP}"
    assert widths(page, "tr.check img") == [800] * 3 + [7] * 3
    assert len(page.asked) < 100
    assert all(url.startswith(address) for url in page.asked)


def test_columns_sort_as_numbers_with_empty_cells_last(page):
    page.click("th >> text=Length")
    assert listed(page) == [*(n for n in range(COUNT, 0, -1) if n != 500), 500]
    page.click("th >> text=Grade")
    assert (listed(page)[:3], listed(page)[-1]) == ([7, 8, 89], 500)
    page.select_option("#grade", "moderate")
    assert {row % 90 for row in listed(page)} == set(range(50, 70))
    assert page.text_content("[data-folder='cases/k55'] td:nth-child(6)") == "55% moderate or worse"
    page.select_option("#grade", "")
    page.click("th >> text=Case")
    assert listed(page) == list(range(1, COUNT + 1))


def test_filters_and_arrow_keys_lead_to_a_path_that_slicer_opens(page, out):
    page.fill("#search", "SCAN 77")
    assert listed(page)[:3] == [77, 770, 771]
    page.fill("#search", "")
    page.click("text=2 to check")
    assert listed(page) == [800, 7]
    page.click("tr.check img")
    assert MARKUP in page.inner_text("#caption")
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    assert (page.inner_text("#place"), widths(page, "#large img")) == ("2 of 2", [7] * 3)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("dialog .copy")
    page.wait_for_selector("text=Copied")
    path = page.evaluate("navigator.clipboard.readText()")
    assert open_cohort(out / path).entry_at(path).row == 7
    page.keyboard.press("Escape")
    assert not page.is_visible("dialog")
    page.wait_for_selector("[data-folder='cases/k7']:focus")


def test_the_filter_reads_names_only_and_back_keeps_it_with_the_sort(page):
    page.fill("#search", "left ICA")
    assert listed(page) == [4]
    page.fill("#search", "")
    page.click("text=2 to check")
    page.click("th >> text=Grade")
    page.click("tr.check >> text=Report")
    page.wait_for_selector("text=A report")
    page.go_back()
    assert listed(page) == [7, 800]


def test_decisions_by_keyboard_survive_a_reload_and_a_rerun_and_reach_the_table(page, out, tmp_path):
    for key in ("ArrowDown", "Enter", "z"):
        page.keyboard.press(key)
    assert page.eval_on_selector("#large img", "image => image.decode().then(() => image.width)") == 800
    page.keyboard.press("n")
    page.keyboard.type("=bad <b>art")
    for key in ("Enter", "r", "a"):
        page.keyboard.press(key)
    page.reload()
    page.select_option("#verdict", "rejected")
    assert (listed(page), page.input_value("tr:not([hidden]) .note")) == ([800], "=bad <b>art")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "decisions (1).json")

    rows = publish(tmp_path, k7=outcome(9))
    reviewed = {row["row"]: (row["review"], row["review_note"]) for row in rows if row["review"]}
    assert reviewed == {800: ("rejected", "=bad <b>art"), 7: ("changed since review", "")}
    assert table_of(tmp_path)[799]["review_note"] == "'=bad <b>art"
    page.goto(f"{(tmp_path / 'review.html').as_uri()}#verdict=rejected")
    assert listed(page) == [800]
