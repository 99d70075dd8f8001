"""A confidential session, with real code, a real reviewer's page and an auditor who is offline."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect
from websockets.asyncio.client import connect

from tests.browser.steps import button, is_live
from tests.rig.waiting import eventually

STAFF = b"name,salary\nAsha Rao,91000\nTom Ode,48000\n"
ROWS = [row.hex() for row in STAFF.splitlines()]
# It lingers, so that its live output is in the console while the agent asks.
AS_HEX = """import time
rows = open("staff.csv", "rb").read().splitlines()
for row in rows:
    print(row.hex(), flush=True)
open(rows[1].hex() + ".txt", "w").write(rows[1].hex())
open("count.txt", "w").write(str(len(rows)))
time.sleep(1.5)
raise SystemExit(3)"""


async def all_that_the_agent_can_get(team, session_id, request_id):
    outputs = team.console.query(
        "SELECT sha256 FROM approvals_withheldfile WHERE session_id = ?", session_id
    )
    (last,) = team.console.query("SELECT max(id) FROM approvals_snapshot")[0]
    session, request = f"/sessions/{session_id}", f"/requests/{request_id}"
    versions = ["", *range(max(0, last - 4), last + 2)]
    paths = [
        request,
        f"{request}/files",
        f"{request}/receipt",
        "/events",
        "/export",
        *(f"{session}/files/{sha256}" for (sha256,) in outputs),
        *(f"{session}/workspace?since={each}" for each in versions),
        *(f"{session}/workspace/files?until={each}" for each in versions),
    ]
    async with team.api() as api:
        texts = [(await api.get(path)).text for path in paths]
        texts += [
            (await api.get(team.console.url + f"{request}/{part}")).text for part in ("", "output")
        ]
    return "\n".join(texts)


async def test_nothing_reaches_the_agent_until_release_and_a_struck_line_never_does(
    team, open_page, tmp_path
):
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / "staff.csv").write_bytes(STAFF)
    page = await open_page(team.console.url, team.reviewer)
    await is_live(page)

    async with team.session(work_dir=folder, confidential=["staff.csv"]) as session:
        assert "'name' (text), 'salary' (integer)" in session.instructions
        assert session.instructions in session.tool.__doc__
        running = asyncio.create_task(session.run(AS_HEX))
        (request_id,) = await eventually(team.requests)
        (session_id,) = team.console.query(
            "SELECT session_id FROM approvals_request WHERE id = ?", request_id
        )[0]
        ids = type(request_id)(str(session_id)), request_id
        watch = f"{team.console.url.replace('http', 'ws', 1)}/api/v1/requests/{request_id}/watch"
        async with connect(
            watch, additional_headers={"Authorization": f"Bearer {team.token}"}
        ) as socket:
            await team.output_arrives()
            seen = [await all_that_the_agent_can_get(team, *ids)]
            while '"awaiting_release"' not in (news := await socket.recv()):
                seen.append(news)
            seen += [news, await all_that_the_agent_can_get(team, *ids)]
            assert not any(each in "".join(seen) for each in (*ROWS, "Asha", "count.txt"))
            assert json.loads(news)["exit_code"] is None
            assert not running.done()
            assert [path.name for path in folder.iterdir()] == ["staff.csv"]

            await page.goto(f"{team.console.url}/requests/{request_id}/")
            await expect(page.locator("#draft")).to_contain_text("failed with exit status 3")
            await expect(page.locator(".outlines")).to_contain_text("'salary' (integer)")
            await page.get_by_label("Strike line 2").click()
            await page.get_by_label("Strike line 3").click(modifiers=["Shift"])
            await page.get_by_label(f"Strike {ROWS[1]}.txt").check()
            await page.reload()
            await expect(page.locator("#struck-count")).to_have_text("2 lines and 1 file struck")
            await page.keyboard.press("y")
            result = await running
            seen = [await socket.recv(), repr(result), await all_that_the_agent_can_get(team, *ids)]

    assert result.output.endswith(f"{ROWS[0]}\n[struck by a reviewer]\n")
    assert (result.exit_code, list(result.files)) == (3, ["count.txt"])
    assert not any(each in "".join(seen) for each in (*ROWS[1:], "Asha"))
    assert sorted(path.name for path in folder.iterdir()) == ["count.txt", "staff.csv"]

    receipt = tmp_path / "receipt.json"
    receipt.write_bytes((await team.auditor.get(f"/requests/{request_id}/receipt")).content)
    key = team.console.succeed("audit", "key", "show").split()[0]
    verifier = [Path(sys.executable).with_name("mayrun-verify"), receipt, "--key", key]
    proven = await asyncio.to_thread(subprocess.check_output, verifier, text=True)
    assert f"| {ROWS[0]}\n        | [struck by a reviewer]\n      files given: count.txt" in proven
    assert ROWS[2] not in proven


@pytest.mark.slow
@pytest.mark.parametrize(
    "look", [{}, {"color_scheme": "dark", "viewport": {"width": 375, "height": 720}}], ids=str
)
async def test_striking_and_revealing_pass_axe_and_fit_the_screen(team, open_page, look):
    async def assert_sound():
        found = (await Axe().run(page)).response["violations"]
        assert [each["id"] for each in found if each["impact"] in ("serious", "critical")] == []
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    code = "import os\nos.mkdir('out')\nprint('4111' + '1' * 12, 'x' * 300, file=open('a', 'w'))"
    page = await open_page(team.console.url, team.admin, **look)
    async with team.session(confidential=["*"]) as session:
        running = asyncio.create_task(session.run(f"{code}\nprint(open('a').read())"))
        held = f"{team.console.url}/requests/{await team.request_that_is('awaiting_release')}/"
        await page.goto(held)
        await page.get_by_label("Strike line 2").check()
        await page.get_by_label("Strike out").check()
        await assert_sound()
        await button(page, "Release").click()
        await running

    await page.goto(f"{held}record")
    await assert_sound()
    await button(page, "Masked values").click()
    await page.get_by_role("button", name="Reveal [card:").click()
    await expect(page.locator("#sheet")).to_contain_text("4111111111111111")
    await assert_sound()


@pytest.mark.slow
async def test_wide_output_scrolls_sideways_and_a_reviewer_can_wrap_it(team, open_page):
    scrolls = "box => box.scrollWidth > box.clientWidth"
    page = await open_page(team.console.url, team.reviewer)
    async with team.session(confidential=["*"]) as session:
        running = asyncio.create_task(session.run("print('column ' * 50)"))
        held = f"{team.console.url}/requests/{await team.request_that_is('awaiting_release')}/"
        await page.goto(held)
        assert await page.locator(".draft").evaluate(scrolls)
        await page.get_by_label("Wrap the lines").check()
        assert not await page.locator(".draft").evaluate(scrolls)
        await button(page, "Release").click()
        await running

    await page.goto(f"{held}record")
    assert await page.locator(".output").evaluate(scrolls)
