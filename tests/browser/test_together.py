import asyncio

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.browser.steps import button, is_live


@pytest.mark.slow
async def test_two_reviewers_see_each_other_and_neither_loses_a_word(team, open_page):
    rita, raj = team.reviewer, team.second_reviewer
    async with team.session() as session:
        waiting = asyncio.create_task(session.run("import socket"))
        await team.request_that_is("pending")
        hers = await open_page(team.console.url, rita)
        await is_live(hers)
        await hers.get_by_label("Reason").fill("Half a reason")
        await hers.get_by_label("Comment").press_sequentially("Half a tho")
        box = hers.get_by_label("Comment")
        place = await box.bounding_box()

        his = await open_page(team.console.url, raj)
        await expect(hers.locator(".company")).to_contain_text(f"Also here: {raj.name}")
        await his.get_by_label("Comment").fill("You know this host.")
        await his.get_by_label("Colleague").select_option(rita.name)
        await button(his, "Hand over").click()

        await expect(his.get_by_label("Comment")).to_have_value("")
        await expect(hers.locator(".company")).to_contain_text("Handed to you")
        await expect(hers.locator(".comments")).to_contain_text("You know this host.")
        await expect(hers.get_by_label("Reason")).to_have_value("Half a reason")
        assert await box.bounding_box() == place
        found = (await Axe().run(hers)).response["violations"]
        assert [each["id"] for each in found if each["impact"] in ("serious", "critical")] == []

        await his.close()
        await expect(hers.locator(".company")).not_to_contain_text("Also here")
        await raj.decide("reject", await team.request_that_is("pending"))
        await expect(button(hers, "Hand over")).to_have_count(0)
        await hers.keyboard.type("ught")
        await hers.keyboard.press("Control+Enter")

        await expect(hers.locator(".comments")).to_contain_text("Half a thought")
        await expect(box).to_have_value("")
        await waiting
