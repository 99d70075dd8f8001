"""Long code is laid out only near the screen, and must work as if all of it were."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.browser.steps import button, is_live

pytestmark = pytest.mark.slow

CODE = "import socket\n" + "x = 1\n" * 5_500 + "needle = 2\n" + "x = 1\n" * 5_000 + "eval(input())"
_LAID_OUT = """() => [...document.querySelectorAll(".line")]
    .filter((line) => line.checkVisibility({ contentVisibilityAuto: true })).length"""


async def test_long_code_can_be_searched_copied_and_jumped_in(team, open_page):
    async with team.session() as session:
        waiting = asyncio.create_task(session.run(CODE))
        request_id = await team.request_that_is("pending")
        clipboard = ["clipboard-read", "clipboard-write"]
        page = await open_page(team.console.url, team.reviewer, permissions=clipboard)
        await is_live(page)
        last = page.locator("#line-0-10503")
        assert await page.evaluate(_LAID_OUT) <= 400

        await page.locator(".overview a").click()
        await expect(last).to_be_in_viewport()
        await page.keyboard.press("f")
        await expect(page.locator("#line-0-1")).to_be_in_viewport()
        await page.keyboard.press("f")
        await expect(last).to_be_in_viewport()

        # No test can reach the browser's search box. A link to some text is found in the same way.
        await page.goto(f"{team.console.url}/requests/{request_id}/#:~:text=needle")
        await expect(page.locator("[data-n='5502']")).to_be_in_viewport()

        await page.evaluate("getSelection().selectAllChildren(document.querySelector('.code'))")
        await page.keyboard.press("Control+c")
        copied = await page.evaluate("navigator.clipboard.readText()")
        assert "\n".join(CODE.split("\n")[1:]) in copied

        await button(page, "Reject").click()
        await waiting


async def test_a_socket_sends_code_only_when_it_changes(team, open_page):
    async with team.session() as session:
        waiting = asyncio.create_task(session.run("import socket\nfirst = 1"))
        request_id = await team.request_that_is("pending")
        page, frames = await open_page("about:blank", team.second_reviewer), asyncio.Queue()

        def note(frame):
            frames.put_nowait(frame)

        page.on("websocket", lambda socket: socket.on("framereceived", note))

        async def next_decision():
            async with asyncio.timeout(30):
                while 'id="decision-' not in (frame := await frames.get()):
                    pass
            return frame

        await page.goto(team.console.url)
        assert 'id="code-' not in await next_decision()

        digest = await team.reviewer.digest_shown(request_id)
        await team.reviewer.post(f"/requests/{request_id}/edit", digest=digest, code="second = 2")

        assert 'id="code-' in await next_decision()
        await expect(page.locator(".code")).to_contain_text("second = 2")
        await waiting
