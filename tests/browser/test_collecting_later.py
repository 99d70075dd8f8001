import pytest
from playwright.async_api import expect

from tests.browser.steps import button, is_live
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow


async def test_a_reviewer_approves_for_an_agent_that_comes_back_later(team, open_page):
    async def call(key):
        async with team.session("Month end", key=key) as session:
            return await session.run(f"import socket\nprint({key!r})", key="call-1", wait=0)

    kept, taken_back = await call("kept"), await call("taken-back")
    await eventually(lambda: team.statuses() == ["pending", "pending"])
    team.console.query(
        "UPDATE approvals_request SET agent_seen_at = ? WHERE id IN (?, ?)",
        "2020-01-01 00:00:00",
        *team.requests(),
    )
    page = await open_page(taken_back.url, team.reviewer)
    bar = page.locator(".bar")
    await expect(page.get_by_text("The agent will collect it later")).to_be_visible()
    await expect(page.locator("#rows li").first).to_contain_text("Collects later")
    await is_live(page)
    await button(page, "Approve").click()
    await button(page, "Take back").click()
    await expect(bar).to_contain_text("The agent has not collected its answer")

    await page.goto(kept.url)
    await button(page, "Approve").click()
    await expect(bar).to_contain_text("It has not run.")
    assert team.statuses() == ["approved", "withdrawn"]

    assert (await call("kept")).output == "kept\n"
    await expect(bar).to_contain_text("The agent collected its answer")
    assert (await call("taken-back")).status == "withdrawn"
