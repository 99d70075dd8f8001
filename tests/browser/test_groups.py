import asyncio
from contextlib import AsyncExitStack

import pytest
from playwright.async_api import expect

from tests.browser.steps import button, is_live
from tests.rig.waiting import eventually

FLAGGED = "import socket"


@pytest.mark.slow
async def test_a_twin_that_arrives_just_before_the_click_stays_pending(team, open_page):
    runs = []
    async with AsyncExitStack() as sessions:

        async def submit(title):
            session = await sessions.enter_async_context(team.session(title))
            runs.append(asyncio.create_task(session.run(FLAGGED)))
            await eventually(lambda: team.statuses().count("pending") == len(runs))

        for title in ("Read", "Shown", "Left out"):
            await submit(title)
        page = await open_page(team.console.url, team.reviewer)
        await is_live(page)
        rows = page.locator("[data-member]")
        await rows.filter(has_text="Left out").get_by_role("checkbox").uncheck()
        await page.get_by_label("Reason").fill("Not today.")
        place = await button(page, "Reject all").bounding_box()

        await submit("Late")
        await expect(page.locator("#arrivals")).to_contain_text("1 more has arrived")
        assert await button(page, "Reject all").bounding_box() == place

        async def let_one_slip_in(route):
            await submit("During the click")
            await route.continue_()

        await page.route("**/reject-all", let_one_slip_in)
        await button(page, "Reject all").click()

        await expect(page.locator("#bar-error")).to_have_text("You rejected 2 requests.")
        await expect(button(page, "Approve all")).to_be_hidden()
        await expect(rows.first).to_contain_text(f"Rejected by {team.reviewer.name}")
        assert "Not today." in (await runs[1]).output
        assert team.statuses() == ["rejected"] * 2 + ["pending"] * 3
    await asyncio.gather(*runs)
