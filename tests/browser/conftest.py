import shutil

import pytest
from playwright.async_api import async_playwright, expect

DESKTOP = {"width": 1280, "height": 800}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
async def browser():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        await browser.close()


@pytest.fixture
async def open_page(browser):
    """Opens a browser of its own. A script error, or anything the CSP blocks, fails the test."""
    contexts, faults = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    async def open_page(url, person=None, **options):
        contexts.append(context := await browser.new_context(**{"viewport": DESKTOP} | options))
        if person:
            await context.add_cookies(
                [{"name": person.cookie_name, "value": person.cookie, "url": person.site}]
            )
        page = await context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", note)
        await page.goto(url)
        return page

    yield open_page
    for context in contexts:
        await context.close()
    assert faults == []
