"""Fixtures for a conftest to import: one `usher ui` and one Chromium for a file, and a page for a test."""

import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# The pages ask again after 2 s, and the tests wait for that dozens of times.
HURRY = "const later = setTimeout; window.setTimeout = (run, ms) => later(run, ms === 2000 ? 200 : ms)"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
async def ui(start_usher):
    async with start_usher("ui", confined=False) as process:
        yield process


@pytest.fixture(scope="module")
async def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield browser
        await browser.close()


@pytest.fixture
async def page(browser, ui):
    """It must load nothing from elsewhere, throw nothing and break no rule of its policy."""
    page, faults = await browser.new_page(base_url=ui.url, viewport={"width": 1000, "height": 500}), []
    page.set_default_timeout(60_000)
    page.on("request", lambda request: request.url.startswith(ui.url) or faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
    await page.add_init_script(HURRY)
    await page.request.get(ui.link("/healthz"))  # For the cookie.
    yield page
    await page.close()
    assert faults == []
