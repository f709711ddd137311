import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import seatrial
from seatrial import ocean

pytestmark = pytest.mark.browser

MARKUP = '<img src="x.png" onerror="console.error(1)">'


def reports():
    series = ocean.ensemble(12, series=True).rename(ssh=MARKUP)
    control, test = series.isel(member=slice(6)), series.isel(member=slice(6, None)) + 0.01
    runs = pd.DataFrame(np.random.default_rng(0).random((80, 3)), columns=[MARKUP, "b", "c"])
    yield seatrial.compare(control, test)
    yield seatrial.calibrate(series, members=6, trials=20)
    yield seatrial.power(control, [test], members=[5], trials=10)
    yield seatrial.growth(control)
    yield seatrial.analyze_crashes(runs, runs[MARKUP] + runs["b"] > 1.3, method="paper")


@pytest.mark.slow
def test_reports_open_without_an_error_or_a_request(tmp_path):
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on the PATH")
    paths = [result.save(tmp_path / type(result).__name__) / "report.html" for result in reports()]
    problems, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        for path in paths:
            page.goto(path.as_uri())
            widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert min(widths) > 300, path
            assert page.locator(".answer").bounding_box()["y"] < 150
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        assert MARKUP in page.inner_text("body")
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri() for path in paths]
