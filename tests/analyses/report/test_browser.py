import shutil

import pytest

from tests.made_up_runs import HOSTILE

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test on any script error or any request beyond the file itself."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))

    def open_page(path, viewport=LAPTOP):
        page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or faults.append(r.url))
        page.set_viewport_size(viewport)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert faults == []


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE])
def test_a_small_run_is_answered_on_the_first_screen_and_has_no_empty_section(visit, small_report, viewport):
    page = visit(small_report, viewport)
    answer = page.locator(".answer")
    box, text = answer.bounding_box(), answer.inner_text()
    assert box["y"] + box["height"] < viewport["height"]
    for part in (
        "Works",
        "Layer 3, strength 2",
        "83%",
        "24 test items",
        "40.00 → 50.00",
        "No shuffled control",
    ):
        assert part in text
    assert page.locator("h2").all_inner_texts() == [
        "Search",
        "Tables",
        "Side effects",
        "Vectors",
        "Reproduce",
    ]


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE])
def test_every_figure_draws_and_nothing_widens_the_page(visit, full_report, viewport):
    page = visit(full_report, viewport)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(list(full_report.parent.glob("figures/*"))) and all(widths)
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
    assert page.locator(".overview").bounding_box()["width"] <= viewport["width"]
    assert not {"nan", "NaN", "None", "nan%"} & set(page.inner_text("main").split())


def test_generations_filter_by_trial_verdict_and_text(visit, full_report):
    page = visit(full_report)
    rows = page.locator(".generation")
    page.select_option("#trial", index=1)
    assert rows.count() == 20
    page.click("#more")
    assert rows.count() == 24
    page.select_option("#verdict", "changed")
    assert rows.count() == 20 - 2
    assert rows.first.locator("p").all_inner_texts() == [
        "2: Ann pushed Ben, so they blamed",
        " Ann.",
        " Ben.",
    ]
    page.select_option("#trial", index=0)
    page.fill("#words", "太郎だ")
    assert rows.count() == (6 - 2) + (14 - 2)


def test_text_that_looks_like_markup_is_shown_as_it_is(visit, hostile_report):
    page = visit(hostile_report, PHONE)
    assert page.locator("u").count() == 0
    assert page.locator(".generation p").nth(2).inner_text() == HOSTILE
    assert page.locator(".notes li").first.inner_text() == HOSTILE
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
