import asyncio

import pytest
from playwright.async_api import expect

from tests.browser.steps import button, is_live

pytestmark = pytest.mark.slow

WAITS = "import time\ntime.sleep(50)"


async def test_stop_stays_under_the_pointer_while_other_rows_come_and_go(team, open_page):
    page = await open_page(f"{team.console.url}/now/", team.reviewer)
    await page.clock.install()
    await page.reload()
    await is_live(page)
    await expect(page.get_by_text("Nothing is running.")).to_be_visible()
    runs = page.locator('[data-part="run"]')
    async with team.session("First") as first, team.session("Second") as second:
        earlier = asyncio.create_task(first.run(WAITS))
        await expect(runs).to_contain_text(["Running"])
        later = asyncio.create_task(second.run(WAITS))
        await expect(runs).to_contain_text(["First", "Running"])
        stop = button(runs.filter(has_text="Second"), "Stop")
        await stop.hover()
        place = await stop.bounding_box()

        await team.second_reviewer.post(f"/now/requests/{next(iter(team.requests()))}/stop")
        await earlier
        await expect(runs.first).to_contain_text("Stopped")
        await page.clock.run_for(10_000)
        assert await stop.bounding_box() == place
        await page.mouse.down()
        await page.mouse.up()
        assert (await later).status == "stopped"

        await page.mouse.move(0, 0)
        await expect(runs).to_have_count(0)
        session = page.locator('[data-part="session"]', has_text="First")
        async with page.expect_event("dialog") as asked:
            page.once("dialog", lambda dialog: dialog.accept())
            await button(session, "End session").click()
        assert "First" in (await asked.value).message
        await expect(session).to_contain_text("Ended")
