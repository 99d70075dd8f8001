import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.browser.steps import button, is_live
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

FLAGGED = "import socket"
# The same code would share a row.
OTHER = "import subprocess"
RESTART_SECONDS = 120


async def test_a_new_request_takes_neither_the_place_nor_the_focus(team, open_page):
    async with team.session("First") as first, team.session("Second") as second:
        waiting = [asyncio.create_task(first.run(FLAGGED))]
        await team.request_that_is("pending")
        page = await open_page(team.console.url, team.reviewer)
        await page.get_by_label("Reason").press_sequentially("Half a tho")
        place = await page.locator("#rows li").bounding_box()

        waiting.append(asyncio.create_task(second.run(OTHER)))
        await expect(page.locator("#rows li")).to_have_count(2)
        await page.keyboard.type("ught")

        await expect(page).to_have_title(re.compile(r"^\(2\) "))
        await expect(page.get_by_role("heading", level=1)).to_have_text("First")
        assert await page.locator("#rows li", has_text="First").bounding_box() == place
        await expect(page.get_by_label("Reason")).to_have_value("Half a thought")
        await page.reload()
        await expect(page.get_by_label("Reason")).to_have_value("Half a thought")


async def test_a_colleagues_decision_takes_the_buttons_away(team, open_page):
    async with team.session() as session:
        waiting = asyncio.create_task(session.run(FLAGGED))
        await team.request_that_is("pending")
        page = await open_page(team.console.url, team.second_reviewer)
        await expect(button(page, "Approve")).to_be_visible()

        await team.reject_next("Not today.")

        await expect(page.locator(".bar")).to_contain_text(f"Rejected by {team.reviewer.name}")
        await expect(button(page, "Approve")).to_have_count(0)
        await waiting


async def test_a_reviewer_whose_page_is_behind_is_told_who_decided(team, open_page):
    async with team.session() as session:
        waiting = asyncio.create_task(session.run(FLAGGED))
        await team.request_that_is("pending")
        page = await open_page(team.console.url, team.second_reviewer)
        await page.route_web_socket("**/live/**", lambda socket: None)
        await page.reload()
        await team.reject_next()

        await button(page, "Approve").click()

        await expect(page.locator("#bar-error")).to_contain_text(
            f"{team.reviewer.name} already rejected"
        )
        await expect(button(page, "Approve")).to_have_count(0)
        assert (await waiting).status == "rejected"


async def test_a_lost_connection_shows_and_the_page_catches_up(own_console, open_page):
    team = Team(own_console().start())
    async with (
        team.session("Before", reconnect_timeout=RESTART_SECONDS) as before,
        team.session("During", reconnect_timeout=RESTART_SECONDS) as during,
    ):
        waiting = [asyncio.create_task(before.run(FLAGGED))]
        await team.request_that_is("pending")
        page = await open_page(team.console.url, team.reviewer)
        await is_live(page)
        await page.get_by_label("Reason").fill("Still typing")

        team.console.kill()
        await expect(page.get_by_text("The connection is lost")).to_be_visible()
        waiting.append(asyncio.create_task(during.run(OTHER)))
        await asyncio.to_thread(team.console.start)
        await eventually(lambda: team.statuses() == ["pending", "pending"], RESTART_SECONDS)

        await expect(page.locator("#rows li")).to_contain_text(["Before", "During"])
        await expect(page.get_by_text("The connection is lost")).to_be_hidden()
        await button(page, "Reject").click()
        assert "Still typing" in (await waiting[0]).output


async def test_the_page_says_when_the_agent_has_gone(team, open_page):
    async with team.api() as api:
        session = (await api.post("/sessions", json={"key": "k" * 8, "title": "Gone"})).json()
        code = {"key": "k" * 8, "blocks": [{"language": "python", "code": FLAGGED}]}
        await api.post(f"/sessions/{session['id']}/requests", json=code)

    page = await open_page(team.console.url, team.reviewer)

    await expect(page.get_by_text("The agent is not connected")).to_be_visible()


async def test_output_streams_and_stop_ends_the_run(team, open_page):
    async with team.session() as session:
        running = asyncio.create_task(session.run("echo step one; setsid sleep 600", "sh"))
        page = await open_page(team.console.url, team.reviewer)
        await expect(page.get_by_text("The agent is waiting")).to_be_visible()
        await button(page, "Approve").click()
        await expect(page.locator(".output")).to_have_text("step one")

        await button(page, "Stop").click()

        await expect(page.locator("#outcome")).to_contain_text(f"Stopped by {team.reviewer.name}.")
        assert (await running).output == "step one\nStopped by a reviewer."


async def test_an_auditor_watches_but_has_no_buttons(team, open_page):
    async with team.session() as session:
        waiting = asyncio.create_task(session.run(FLAGGED))
        page = await open_page(team.console.url, team.auditor)

        await expect(page.locator(".bar")).to_contain_text("Waiting for a reviewer")
        await expect(page.locator(".bar button:visible")).to_have_count(0)
    await expect(page.locator(".bar")).to_contain_text("Withdrawn. The agent left the session.")
    await waiting


async def test_markup_that_arrives_live_is_text(team, open_page):
    markup = '<img src=x><div id="rows" hx-swap-oob="true">\x1b[2J'
    page = await open_page(team.console.url, team.reviewer)
    await is_live(page)

    async with team.session(markup) as session:
        running = asyncio.create_task(session.run(f"import socket\nprint({markup!r})"))
        await team.approve_next(markup)
        await running

    for place in ("#rows", ".standing"):
        await expect(page.locator(place)).to_contain_text(markup.replace("\x1b", "␛"))
    await expect(page.locator(".output")).to_have_text(markup.removesuffix("\x1b[2J"))
    await expect(page.locator("main img")).to_have_count(0)


async def test_a_reason_that_loses_its_box_does_not_turn_into_shortcuts(team, open_page):
    async with team.session("Unread") as unread, team.session("Read") as read:
        waiting = [asyncio.create_task(unread.run(FLAGGED))]
        await team.request_that_is("pending")
        page = await open_page(team.console.url, team.second_reviewer)
        waiting.append(asyncio.create_task(read.run(OTHER)))
        await page.locator("#rows a").nth(1).click()
        await expect(page.get_by_role("heading", level=1)).to_have_text("Read")
        await page.keyboard.type("rNo. Please ")

        await team.reviewer.decide("reject", list(team.requests())[1])
        await expect(page.get_by_label("Reason")).to_have_count(0)
        await page.keyboard.type("ask Dana")

        await expect(page.locator("#bar-error")).to_contain_text("as you wrote “No. Please ”")
        await expect(page.get_by_role("heading", level=1)).to_have_text("Read")
        await page.keyboard.press("Escape")
        await button(page, "Next of 1 →").click()
        await expect(page.get_by_role("heading", level=1)).to_have_text("Unread")
        assert team.statuses() == ["pending", "rejected"]


@pytest.fixture
async def writing_a_reason(team, open_page):
    """The first of two requests, on a page that learns nothing from its sockets."""
    async with team.session("First") as first, team.session("Second") as second:
        waiting = [asyncio.create_task(first.run(FLAGGED))]
        await team.request_that_is("pending")
        waiting.append(asyncio.create_task(second.run(OTHER)))
        await eventually(lambda: team.statuses() == ["pending", "pending"])
        page = await open_page(team.console.url, team.reviewer)
        await page.route_web_socket("**/live/**", lambda socket: None)
        await page.reload()
        # A socket that opens later would clear away the notice of a failure.
        await is_live(page)
        await page.keyboard.type("rNo.")
        yield page
    await asyncio.gather(*waiting)


async def test_a_reviewer_moves_on_before_a_rejection_is_confirmed(team, writing_a_reason):
    page, held = writing_a_reason, asyncio.Queue()
    await page.route("**/reject*", lambda route: held.put_nowait(route))
    await page.keyboard.press("Control+Enter")

    await page.keyboard.press("j")

    await expect(page.get_by_role("heading", level=1)).to_have_text("Second")
    await (await held.get()).continue_()
    await eventually(lambda: team.statuses() == ["rejected", "pending"])


async def test_after_a_failed_rejection_keys_still_write_the_reason(team, writing_a_reason):
    page = writing_a_reason
    await page.route("**/reject*", lambda route: route.abort())
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("#bar-error")).to_contain_text("did not confirm")

    await page.keyboard.type(" Just ask.")

    await expect(page.get_by_label("Reason")).to_have_value("No. Just ask.")
    assert team.statuses() == ["pending", "pending"]


async def test_the_caret_does_not_follow_to_the_next_requests_reason(writing_a_reason):
    page = writing_a_reason
    # Widens the moment between an answer and the page's catching up with it.
    await page.evaluate("htmx.config.defaultSettleDelay = 1000")
    await page.keyboard.press("Control+Enter")
    await expect(page.get_by_label("Reason")).to_have_count(0)

    await page.keyboard.press("j")

    await expect(page.locator("#rows [aria-current]")).to_contain_text("Second")
    await expect(page.locator(".reading")).to_be_focused()
