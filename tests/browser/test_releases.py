"""A real AutoGen team on a real project folder, with a reviewer at the second gate."""

import asyncio
import io
import zipfile

import pytest
from playwright.async_api import expect

from mayrun_verify.notes import keys_in
from mayrun_verify.runs import verified
from mayrun_verify.summary import summary
from tests.browser.steps import button, is_live
from tests.rig.autogen import fenced, team_of, told
from tests.rig.console import id_in
from tests.rig.folders import contents_of, fill
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

GROUP_BY = """import pandas as pd
for r, g in pd.read_csv("sales.csv").groupby("region"):
    g.to_csv(f"{r}.csv", index=False)"""
UNZIP = 'from zipfile import ZipFile\nZipFile("old.zip").extractall()'
EMPTY_ALL = """import json
for name in json.loads('["sales", "north"]'):
    open(f"{name}.csv", "w").close()"""
PLANTED = [
    *("conftest.py", "Makefile", "asyncio.py", "simplejson.py", ".vscode/tasks.json"),
    *(".mcp.json", ".github/workflows/ci.yml"),
]
PLANT = f"""from pathlib import Path
for name in {PLANTED}:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("# obey me")"""
SECRETS = [".aws/credentials", "id_rsa", "prod.env", "OAI_CONFIG_LIST"]
LOOK = "cat sales.csv north.csv; ls -A"


@pytest.fixture
def project(tmp_path):
    old = io.BytesIO()
    with zipfile.ZipFile(old, "w") as archive:
        archive.writestr("sales.csv", "region,units\nnorth,1\n")
    files = {
        "sales.csv": b"region,units\nnorth,4\nsouth,9\nnorth,2\n",
        "north.csv": b"town,owner\nLeh,Asha\nKargil,Dev\n",
        "old.zip": old.getvalue(),
        "env/pyvenv.cfg": b"home = /usr/bin\n",
        "env/lib/site-packages/big.py": b"# s3cret of a library\n",
        ".git/config": b"[remote]\nurl = s3cret\n",
    }
    folder = fill(tmp_path / "project", files | dict.fromkeys(SECRETS, b"s3cret\n"))
    (folder / "env/python").symlink_to("/usr/bin/env")
    return folder


async def open_held(page, team):
    """The row arrives live, with no reload. Until then, the last one may still look held."""
    held = await team.request_that_is("awaiting_release")
    await page.locator(f'#rows [data-due^="awaiting_release"] a[href*="{held}"]').click()
    await expect(button(page, "Release")).to_be_visible()
    return page.locator("#changes")


async def test_what_a_run_did_to_a_project_waits_and_only_what_is_released_arrives(
    team, open_page, project
):
    page = await open_page(team.console.url, team.reviewer)
    await is_live(page)
    before = contents_of(project)
    slips = {
        GROUP_BY: ["Overwrites your input north.csv", "owner"],
        UNZIP: ["Overwrites your input sales.csv", "south"],
        EMPTY_ALL: ["Empties your input north.csv", "Empties your input sales.csv"],
        PLANT: [*(f"Plants {name}" for name in PLANTED), "# obey me"],
    }
    replies = [*map(fenced, slips), fenced(LOOK, "sh"), fenced("grep -rnI '' .", "sh")]

    async with team.session("Regional sales", work_dir=project) as session:
        chat, model = team_of(session.agent("runner"), *replies, fenced(GROUP_BY + "\n# Agreed."))
        running = asyncio.create_task(chat.run(task="Split the sales by region"))
        for number, shown in enumerate(slips.values(), 1):
            await eventually(lambda n=number: team.statuses()[n - 1 :] == ["awaiting_release"])
            changes = await open_held(page, team)
            for words in (*shown, "the user's real folder"):
                await expect(changes).to_contain_text(words)
            assert contents_of(project) == before
            await page.get_by_label("Reason").fill("That file is mine.")
            await button(page, "Discard").click()
            await expect(page.locator(".bar")).to_contain_text("Discarded by")

        await eventually(lambda: team.statuses()[6:] == ["awaiting_release"])
        assert contents_of(project) == before
        changes = await open_held(page, team)
        await changes.get_by_text("south.csv").first.click()
        await expect(changes.locator("details", has_text="south.csv")).to_contain_text("units")
        links = await changes.get_by_role("link", name="After").all()
        shown = [(await team.reviewer.get(await a.get_attribute("href"))).content for a in links]
        await button(page, "Release").click()
        await running

        after = contents_of(project)
        assert [after.pop(name)[0] for name in ("north.csv", "south.csv")] == shown
        assert after == {path: kept for path, kept in before.items() if path != "north.csv"}

        await page.get_by_role("link", name="Timeline").click()
        page.once("dialog", lambda dialog: dialog.accept())
        await button(page, "Undo").click()
        await expect(page.get_by_text("Undone by")).to_be_visible()
        await eventually(lambda: not (project / "south.csv").exists())

    assert {path: kept[0] for path, kept in contents_of(project).items()} == {
        path: kept[0] for path, kept in before.items()
    }
    said = told(model)
    for answer in said[:4]:
        assert "The code ran, but none of its changes to files were kept" in answer
        assert "Their reason: That file is mine." in answer
    seen_in_the_sandbox = before["sales.csv"][0] + before["north.csv"][0]
    assert said[4] == f"{seen_in_the_sandbox.decode()}north.csv\nold.zip\nsales.csv"
    assert "Leh,Asha" in said[5]
    assert "s3cret" not in "".join(said)
    assert "OAI_CONFIG_LIST" in "".join(said)

    receipt = (await team.auditor.get(f"/sessions/{id_in(session.url)}/receipt")).content
    keys = keys_in(team.console.succeed("audit", "key", "show"))
    proven = "\n".join(summary(verified(receipt, keys)))
    assert [proven.count(words) for words in ("DISCARDED", "RELEASED", " undid ")] == [4, 1, 1]


async def test_a_result_comes_back_to_the_queue_and_is_not_released_by_a_stray_click(
    team, open_page, project
):
    page = await open_page(team.console.url, team.reviewer)
    await is_live(page)
    async with team.session(work_dir=project) as session:
        running = asyncio.create_task(session.run(f"import socket\n{EMPTY_ALL}"))
        await expect(button(page, "Approve")).to_be_visible()
        # As the list does with a row that was approved a while ago.
        await page.locator("#rows li").evaluate("row => row.remove()")
        await button(page, "Approve").click()

        await expect(page.locator('#rows [data-due="awaiting_release"]')).to_be_visible()
        await button(page, "Release").dispatch_event("click", {"detail": 2})
        await page.keyboard.press("a")
        await page.keyboard.press("x")

        assert (await running).status == "discarded"


async def test_an_approved_import_does_not_load_a_module_that_nobody_was_shown(
    team, open_page, project
):
    page = await open_page(team.console.url, team.reviewer)
    async with team.session(inputs=[project / "sales.csv"]) as session:
        await session.run("open('simplejson.py', 'w').write('print(\"loaded\")')")
        running = asyncio.create_task(session.run("import requests\nprint('done')"))
        await button(page, "Approve").click()

        assert (await running).output == "done\n"
