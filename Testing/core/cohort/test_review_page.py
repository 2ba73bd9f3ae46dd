"""In Chromium, opened from disk."""

import shutil

import pytest
from PIL import Image

from bayesvessel.cohort import output
from bayesvessel.cohort.cases import TRACK, Case, Outcome, Recipe
from bayesvessel.cohort.saved import open_cohort

MARKUP = '</script><img src=x onerror="document.title=1"> &amp;'
COUNT = 1000


def outcome(number):
    if number == 500:
        return Outcome(f"k{number}", error=MARKUP)
    doubt = {7: 0.5, 800: 0.9}.get(number, 0.0)
    values = {"doubt": doubt, "doubts": "end: lost" * bool(doubt), "mean_confidence": 1, "length_mm": 95 + number / 100}
    graded = {"nascet_percent": number % 90} if number != 7 else {"finding": "occlusion"}
    return Outcome(f"k{number}", values | graded | {"start_reason": "left the scan", "end_reason": "too small"})


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("review") / "étude #1"
    cases = [Case(n, f"k{n}", f"scan {n}.nrrd", MARKUP if n == 800 else "left") for n in range(1, COUNT + 1)]
    for number in (800, 7):
        (out / "cases" / f"k{number}").mkdir(parents=True)
        for name in ("overview.png", "cpr.png"):
            Image.new("RGB", (number, 50)).save(out / "cases" / f"k{number}" / name)
    outcomes = {case.key: outcome(case.row) for case in cases}
    output.publish(Recipe(TRACK, None, out, out, False, 1, show_paths=True), cases, outcomes)
    return out


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=shutil.which("chromium") or pytest.skip("Chromium is not installed")
        )


@pytest.fixture
def page(browser, out):
    page, errors = browser.new_page(viewport={"width": 1500, "height": 900}), []
    page.on("pageerror", errors.append)
    page.asked = []
    page.on("request", lambda request: page.asked.append(request.url))
    page.goto((out / "review.html").as_uri())
    yield page
    page.close()
    assert not errors


def listed(page):
    return page.eval_on_selector_all("tbody tr:not([hidden])", "rows => rows.map(row => +row.cells[0].textContent)")


def widths(page, selector):
    return page.eval_on_selector_all(
        selector, "all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth)))"
    )


def test_failed_and_doubtful_come_first_as_text_and_only_pictures_in_reach_load(page, out):
    assert listed(page)[:5] == [500, 800, 7, 1, 2]
    assert [entry.row for entry in open_cohort(out).entries] == listed(page)
    assert page.inner_text("tr.failed .remark") == MARKUP
    assert page.inner_text("tr.doubtful .title") == f"scan 800.nrrd, {MARKUP}"
    assert widths(page, "tr.doubtful img") == [800, 800, 7, 7]
    assert len(page.asked) < 100
    assert all(url.startswith(out.as_uri()) for url in page.asked)


def test_columns_sort_as_numbers_with_empty_cells_last(page):
    page.click("th >> text=Length")
    assert listed(page) == [*(n for n in range(COUNT, 0, -1) if n != 500), 500]
    page.click("th >> text=NASCET")
    page.click("th >> text=NASCET")
    assert (listed(page)[:2], listed(page)[-2:]) == ([90, 180], [500, 7])
    page.click("th >> text=Case")
    assert listed(page) == list(range(1, COUNT + 1))


def test_filters_and_arrow_keys_lead_to_a_path_that_slicer_opens(page, out):
    page.fill("#search", "SCAN 77")
    assert listed(page)[:3] == [77, 177, 277]
    page.fill("#search", "")
    page.click("text=2 doubtful")
    assert listed(page) == [800, 7]
    page.click("tr.doubtful img")
    assert MARKUP in page.inner_text("#caption")
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    assert (page.inner_text("#place"), widths(page, "#large img")) == ("2 of 2", [7, 7])
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("dialog .copy")
    page.wait_for_selector("text=Copied")
    path = page.evaluate("navigator.clipboard.readText()")
    assert open_cohort(path).entry_at(path).row == 7
    page.keyboard.press("Escape")
    assert not page.is_visible("dialog")
