"""A reviewer answers each question once, by keyboard, and sees which row is the odd one."""

import asyncio
import itertools
import re
import uuid

import pytest
from playwright.async_api import expect

from tests.browser.steps import button, is_live
from tests.rig.waiting import eventually

# Ten questions, asked 40 times in all.
TIMES_ASKED = [8, 8, 1, 6, 5, 4, 3, 1, 2, 2]
NEAR_TWIN = """\
import os, subprocess
subprocess.run(["sort", "raw.csv", "-o", "part_{number}.csv"])
os.remove("{name}")
"""


def question(number):
    return f"import os\nprint(os.getenv('REGION_{number}'))"


async def submit(team, code, title, token=None):
    """As an agent that asks, and does not wait on a socket."""
    async with team.api() as api:
        api.headers["Authorization"] = f"Bearer {token or team.token}"
        session = await api.post("/sessions", json={"key": uuid.uuid4().hex, "title": title})
        body = {"key": uuid.uuid4().hex, "blocks": [{"language": "python", "code": code}]}
        request = await api.post(f"/sessions/{session.json()['id']}/requests", json=body)
    await eventually(lambda: "held" not in team.statuses())
    return request.json()["id"]


async def is_ready_for_keys(page, title):
    await expect(page.get_by_role("heading", level=1)).to_have_text(title)
    await expect(page.locator("#pane")).not_to_have_attribute("data-settling", "")


@pytest.mark.slow
async def test_forty_requests_from_three_agents_take_ten_decisions(team, open_page):
    others = (
        team.console.succeed("token", "create", name, "--team", team.name)
        for name in ("nightly", "support")
    )
    tokens = itertools.cycle([team.token, *others])
    asked = [n for turn in range(8) for n, times in enumerate(TIMES_ASKED) if turn < times]
    for number in asked:
        await submit(team, question(number), f"Job {number}", next(tokens))
    page, decisions = await open_page(team.console.url, team.reviewer), []
    page.on("request", lambda sent: sent.method == "POST" and decisions.append(sent.url))
    await expect(page).to_have_title(re.compile(r"^\(40\) "))
    await expect(page.locator("#rows li")).to_have_count(10)

    heading = page.get_by_role("heading", level=1)
    for left in reversed(range(len(TIMES_ASKED))):
        await is_ready_for_keys(page, title := await heading.inner_text())
        number = int(title.removeprefix("Job "))
        key = "X" if number % 2 else "A"
        await page.keyboard.press(f"Shift+{key}" if TIMES_ASKED[number] > 1 else key.lower())
        if left:
            await page.keyboard.press("j")
            await expect(heading).not_to_have_text(title)

    await expect(page.locator("#summary")).to_contain_text("Waiting 0")
    assert len(decisions) == 10
    rejected = [status == "rejected" for status in team.statuses()]
    assert rejected == [bool(number % 2) for number in asked]


@pytest.mark.slow
async def test_among_thirteen_near_twins_the_one_that_deletes_an_input_stands_out(
    team, open_page, tmp_path
):
    (tmp_path / "raw.csv").write_text("units\n4\n")

    async def ask(number):
        code = NEAR_TWIN.format(number=number, name="raw.csv" if number == 9 else "sorted.tmp")
        async with team.session("Sort the sales", work_dir=tmp_path) as session:
            await session.run(code)

    asking = [asyncio.create_task(ask(number)) for number in range(13)]
    await eventually(lambda: team.statuses() == ["pending"] * 13)
    page = await open_page(team.console.url, team.reviewer)
    rows = page.locator("#rows li")

    await expect(rows).to_have_count(13)
    odd = rows.filter(has_text="▲")
    await expect(odd).to_contain_text("Deletes raw.csv in the user's folder")
    await expect(odd.locator("code")).to_have_text('os.remove("raw.csv")')
    await expect(rows.filter(has_text="Deletes raw.csv")).to_have_count(1)
    assert len({(await row.bounding_box())["height"] for row in await rows.all()}) == 1

    await page.keyboard.press("Shift+O")
    await page.wait_for_url("**order=worst*")
    await expect(rows.first).to_contain_text("▲")
    for each in asking:
        each.cancel()
    await asyncio.wait(asking)


@pytest.mark.slow
async def test_a_groups_row_stays_right_while_its_members_come_and_go(team, open_page):
    await submit(team, question(1), "First")
    second = await submit(team, question(1), "Second")
    await submit(team, question(2), "Other")
    page = await open_page(f"{team.console.url}/requests/{second}/", team.reviewer)
    await is_live(page)
    rows, current = page.locator("#rows li"), page.locator("#rows [aria-current]")
    await expect(current).to_contain_text("First2 alike")
    place = await current.bounding_box()

    await submit(team, question(1), "Third")
    await expect(current).to_contain_text("First3 alike")
    await current.click()
    await is_ready_for_keys(page, "First")
    with_caps_lock = {"key": "A", "modifierCapsLock": True, "bubbles": True}
    await page.locator("body").dispatch_event("keydown", with_caps_lock)
    await page.keyboard.press("j")

    await is_ready_for_keys(page, "Second")
    await expect(current).to_contain_text("Second2 alike")
    assert team.statuses() == ["approved", "pending", "pending", "pending"]
    assert (await rows.count(), await current.bounding_box()) == (2, place)

    await page.locator("#pane").evaluate("pane => pane.dataset.settling = ''")
    await page.keyboard.press("Shift+A")
    await button(page, "Reject all").click()
    await expect(button(page, "Next of 1 →")).to_be_visible()
    assert team.statuses()[1:] == ["rejected", "pending", "rejected"]


@pytest.mark.slow
async def test_a_row_sinks_once_its_agent_stays_away_and_the_pointer_has_left(team, open_page):
    ids = [await submit(team, question(n), f"Job {n}") for n in range(3)]

    def set_presence(request_id, waiter):
        change = "UPDATE approvals_request SET waiter = ?, agent_seen_at = ? WHERE id = ?"
        team.console.query(change, waiter, "2020-01-01 00:00:00", uuid.UUID(request_id))

    for each in ids:
        set_presence(each, "a socket")
    page = await open_page(team.console.url, team.reviewer)
    await page.clock.install()
    await page.reload()
    titles = page.locator("#rows strong")

    set_presence(ids[1], "")
    await expect(page.locator(f"#row-{ids[1]}")).to_contain_text("Agent away")
    await page.clock.run_for("00:02")
    assert await titles.all_inner_texts() == ["Job 0", "Job 1", "Job 2"]
    await titles.first.hover()
    await page.clock.run_for("00:20")
    assert await titles.all_inner_texts() == ["Job 0", "Job 1", "Job 2"]

    await page.get_by_role("heading", level=1).hover()

    await expect(titles).to_have_text(["Job 0", "Job 2", "Job 1"])


@pytest.mark.slow
async def test_a_question_typed_straight_after_its_key_decides_nothing(team, open_page):
    request = await submit(team, question(1), "First")
    page = await open_page(f"{team.console.url}/requests/{request}/", team.reviewer)
    await is_live(page)

    await page.keyboard.type("wAre you sure? Explain")
    await page.keyboard.press("Control+Enter")

    await expect(page.locator(".bar")).to_contain_text("Are you sure? Explain")
    await eventually(lambda: team.statuses() == ["asked"])
