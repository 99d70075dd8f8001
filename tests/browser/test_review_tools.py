import asyncio

import pytest
from playwright.async_api import expect

from tests.browser.steps import button, is_live
from tests.rig.autogen import fenced, stock_agent, team_of, told
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

FLAGGED = "import socket"


async def test_a_retry_shows_its_diff_beside_the_last_error(team, open_page):
    async with team.session() as session:
        await session.run("rate = 0\nprint(10 / rate)\n")
        waiting = asyncio.create_task(
            session.run("import os\nrate = 0\nprint(os.environ, 'a\u200bb')\n")
        )
        page = await open_page(team.console.url, team.reviewer)

        await expect(page.locator(".diff .removed")).to_have_text("print(10 / rate)")
        await expect(page.locator(".diff .added")).to_have_text(
            ["import os", "print(os.environ, 'a⟨U+200B⟩b')"]
        )
        await expect(page.locator(".sides > pre")).to_be_in_viewport()
        await expect(page.locator(".sides > pre")).to_contain_text("ZeroDivisionError")
    await waiting


async def test_a_rehearsal_shows_what_would_change_and_changes_nothing(team, open_page, tmp_path):
    (tmp_path / "sales.csv").write_text("units\n4\n")
    async with team.session(work_dir=tmp_path) as session:
        await session.run("print('the session has a container')")
        waiting = asyncio.create_task(session.run("rm -v sales.csv; echo 1 > new.txt", "sh"))
        page = await open_page(team.console.url, team.reviewer)

        await button(page, "Rehearse").click()

        rehearsal = page.locator("#rehearsal")
        await expect(rehearsal.locator(".output")).to_have_text("removed 'sales.csv'")
        await expect(rehearsal.locator(".files li")).to_contain_text(["deleted", "new.txt"])
        await expect(rehearsal).to_contain_text("A real run may differ.")
        await expect(page.locator(".trail")).to_contain_text(f"{team.reviewer.name} rehearsed it")
        assert len(team.console.containers(session)) == 1
        await button(page, "Reject").click()

        assert "removed" not in (await waiting).output
        assert (await session.run("ls", "sh")).output == "sales.csv\n"
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]


async def test_an_edit_runs_in_place_of_the_agents_code(team, open_page):
    async with team.session() as session:
        chat, model = team_of(stock_agent(session), fenced("\nimport socket\nprint('theirs')"))
        running = asyncio.create_task(chat.run(task="Go"))
        page = await open_page(team.console.url, team.reviewer)
        await button(page, "Edit").click()
        code = page.get_by_role("textbox", name="Code")
        await expect(code).to_have_value("\nimport socket\nprint('theirs')\n")

        await code.fill("print('mi' + 'ne'")
        await button(page, "Approve my version").click()
        await expect(page.locator("#edit-error")).to_contain_text("syntax error")
        await code.press_sequentially(")")
        await button(page, "Approve my version").click()

        await expect(page.locator(".output")).to_have_text("mine")
        await expect(page.locator(".diff .removed").last).to_have_text("print('theirs')")
        await expect(code).to_be_hidden()
        await running
    assert told(model)[0].endswith(
        "in its place:\nprint('mi' + 'ne')\nEnd of the edited code.\nmine\n"
    )


async def test_a_quorum_in_two_browsers(team, open_page):
    team.set_policy("approvals_needed = 2")
    async with team.session() as session:
        running = asyncio.create_task(session.run(f"{FLAGGED}\nprint('agreed')"))
        first = await open_page(team.console.url, team.reviewer)
        second = await open_page(team.console.url, team.second_reviewer)
        await second.get_by_label("Reason").press_sequentially("Fine ")

        await button(first, "Approve").click()

        await expect(button(first, "Approve")).to_be_disabled()
        await expect(second.locator(".quorum")).to_contain_text("1 of 2 approvals")
        assert team.statuses() == ["pending"]
        await second.keyboard.type("by me.")
        await button(second, "Approve").click()
        await expect(first.locator(".output")).to_have_text("agreed")
        assert (await running).output.endswith("Fine by me.\nagreed\n")


async def test_a_request_escalates_then_expires_and_loses_its_buttons(team, open_page):
    team.set_policy("expiry_seconds = 6\nescalate_after_seconds = 1")
    page = await open_page(team.console.url, team.reviewer)
    await is_live(page)
    async with team.session() as session:
        waiting = asyncio.create_task(session.run(FLAGGED))

        await expect(page.locator(".trail")).to_contain_text("escalated")
        await expect(page.locator(".bar")).to_contain_text("Expired. No reviewer answered in time.")

        await expect(page.locator(".bar button:visible")).to_have_count(0)
        assert (await waiting).status == "expired"


async def test_a_whole_review_by_keyboard(team, open_page, tmp_path):
    (tmp_path / "a.csv").write_text("city;units\nPune;4\n")
    (tmp_path / "tools.py").write_text("import socket\nLIMIT = 7\n")
    codes = [
        "import tools\nprint(tools.LIMIT)",
        FLAGGED,
        f"{FLAGGED}  # own words",
        f"{FLAGGED}  # edit",
    ]

    async def ask(number):
        async with team.session(f"Job {number}", inputs=tmp_path.iterdir()) as session:
            return (await session.run(codes[number])).output

    asked = []
    for number in range(4):
        asked.append(asyncio.create_task(ask(number)))
        await eventually(lambda: team.statuses().count("pending") == len(asked))
    page = await open_page(team.console.url, team.reviewer)
    press, sheet = page.keyboard.press, page.get_by_role("dialog")

    async def next_request(title):
        await press("j")
        await expect(page.get_by_role("heading", level=1)).to_have_text(title)
        await expect(page.locator("#pane")).not_to_have_attribute("data-settling", "")

    for key, shown in (("?", "The next request"), ("i", "Pune"), ("l", "LIMIT = 7")):
        await press(key)
        await expect(sheet).to_contain_text(shown)
        await press("Escape")
    await press("d")
    await expect(page.locator("#rehearsal .output")).to_have_text("7")
    await press("a")
    assert await asked[0] == "7\n"

    await next_request("Job 1")
    await page.keyboard.type("1x")
    assert (await asked[1]).endswith("The task does not need this.")

    await next_request("Job 2")
    await page.keyboard.type("rAsk me first.")
    await press("Control+Enter")
    assert (await asked[2]).endswith("Their reason: Ask me first.")

    await next_request("Job 3")
    await press("e")
    await expect(page.get_by_role("textbox", name="Code")).to_be_focused()
    await page.keyboard.type("print(6 * 7); ")
    await press("Control+Enter")
    assert (await asked[3]).endswith("42\n")


async def test_a_filter_holds_for_requests_that_arrive_later(team, open_page):
    page = await open_page(team.console.url, team.reviewer)
    await page.get_by_label("Finding").select_option("process")
    await page.wait_for_url("**finding=process*")
    await is_live(page)

    async with team.session("Network") as one, team.session("Process") as other:
        waiting = [asyncio.create_task(one.run(FLAGGED))]
        await team.request_that_is("pending")
        waiting.append(asyncio.create_task(other.run("import subprocess")))

        await expect(page.locator("#summary")).to_contain_text("Waiting 2")
        await expect(page.locator("#rows strong")).to_have_text(["Process"])


async def test_a_spot_check_keeps_nobody_waiting(team, open_page):
    team.set_policy("spot_check_percent = 100")
    page = await open_page(team.console.url, team.reviewer)
    async with team.session() as session:
        assert (await session.run("print('unasked')")).output == "unasked\n"

    await page.get_by_role("link", name="Spot checks 1").click()
    await button(page, "It needed review").click()

    await expect(page.locator(".bar")).to_contain_text("it needed review")
    await expect(page.locator("#summary")).to_contain_text("Spot checks 0")


async def test_a_tab_in_the_background_raises_a_notification(team, open_page):
    page = await open_page(team.console.url, team.reviewer)
    # Headless Chromium shows none, so this stands in for the browser's own class.
    await page.add_init_script(
        "window.raised = []; document.hasFocus = () => false;"
        "window.Notification = class { static permission = 'granted';"
        "constructor(title, options) { raised.push([title, options.body]); } };"
    )
    await page.reload()
    await is_live(page)

    async with team.session("Payroll") as session:
        waiting = asyncio.create_task(session.run(FLAGGED))
        assert await eventually(lambda: page.evaluate("raised")) == [
            ["Code needs review", "Payroll"]
        ]
    await waiting


async def test_an_admin_replays_a_draft_and_adopts_it(team, open_page):
    async with team.session("Payroll") as session:
        waiting = asyncio.create_task(session.run(FLAGGED))
        await team.reject_next("It phones home.")
        await waiting
    page = await open_page(f"{team.console.url}/admin/", team.admin)

    await page.get_by_role("link", name="Read or change it").click()
    await page.get_by_role("link", name="allow-all").click()
    await button(page, "Replay the draft").click()
    await expect(page.locator("#replay")).to_contain_text("It phones home.")
    await button(page, "Adopt the draft").click()

    await expect(page.get_by_role("alert")).to_have_text("allow-all is in force, as version 2.")
    assert "approve 1 that" in team.console.succeed(
        "policy", "replay", "allow-all", "--team", team.name
    )
