"""report.html in a real browser."""

import shutil

import numpy as np
import pytest
from projects import run_here

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")
HOSTILE = '<img src=x onerror="document.title=1"></script>'


@pytest.fixture
def browse():
    from playwright.sync_api import sync_playwright

    def open_page(path, width=1200):
        page = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
        page.goto(path.absolute().as_uri())
        return page

    trouble = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield open_page
    assert trouble == []


def test_it_opens_with_the_winner_and_a_cell_opens_its_provenance(images, workspace, browse):
    methods = ["uncalibrated", {"method": "ts_source", "label": HOSTILE}, "ecl_post_hoc", "ts_oracle"]
    plan = run_here(methods=methods, notes=HOSTILE, figures=[{"name": "diagram", "kind": "simplex"}])
    alone = shutil.copy(workspace / "results/tiny/report.html", workspace / "alone.html")
    page = browse(workspace / alone)
    winner = (workspace / "results/tiny/standings.csv").read_text().splitlines()[1].split(",")[2]
    assert winner.strip('"')[:8] in page.locator(".lead b").first.inner_text()
    assert "95% interval" in page.locator(".lead").inner_text()
    assert page.locator(".note").inner_text() == HOSTILE
    assert page.locator("img").evaluate("image => image.naturalWidth") > 0
    assert "mini-batch gradient is unbiased" in page.inner_text("body")

    page.locator("[data-table=ece] tr", has_text="onerror").locator("button").click()
    shown = page.locator("dialog[open]").text_content()
    assert HOSTILE in shown
    for artefact in plan.artefacts.values():
        if artefact.stage == "fits":
            assert (artefact.id in shown) == (artefact.settings["method"] == "ts_source")
        if artefact.stage in ("data", "splits", "backbones"):
            assert artefact.id in shown
    page.keyboard.press("Escape")
    assert not page.locator("dialog").is_visible()
    assert page.title() == "tiny: shiftcal report"


@pytest.mark.slow
def test_it_stays_readable_with_35_methods_and_60_combinations(workspace, browse):
    rng = np.random.default_rng(0)
    (workspace / "outputs").mkdir()
    for number in range(61):
        np.savez(f"outputs/domain {number}.npz", logits=rng.normal(size=(40, 3)), labels=rng.integers(3, size=40))
    methods = [{"method": "histogram", "label": f"histogram, {n} bins", "settings": {"bins": n}} for n in range(1, 36)]
    data = {"features": "outputs", "trained_on": "domain 0"}
    run_here(data=data, backbones=None, protocol="adaptation", methods=methods)
    for width in (1200, 400):
        page = browse(workspace / "results/tiny/report.html", width)
        assert page.locator(".heat td").count() == 35 * 60
        assert page.evaluate("document.documentElement.scrollWidth") <= width  # Wide tables scroll by themselves.
        (last := page.locator(".heat td").last).scroll_into_view_if_needed()
        name = page.locator(".heat tr").last.locator("th").bounding_box()
        assert 0 <= name["x"] < last.bounding_box()["x"] < width  # A row's name stays in sight.
