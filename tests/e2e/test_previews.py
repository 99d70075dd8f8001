"""Previews of workbooks, beside a console's other work."""

import asyncio

import httpx
import pytest

from tests.rig.team import Team
from tests.rig.waiting import eventually

# The word is in no stored code, and in the file it is compressed.
BOOK = """
import openpyxl
book = openpyxl.Workbook()
book.active.append(["Tim" + "buktu"])
book.save("sales.xlsx")
"""


async def preview_of(person, url):
    options = {"cookies": {person.cookie_name: person.cookie}, "headers": {"HX-Request": "true"}}
    async with httpx.AsyncClient(**options, timeout=30) as http:

        async def filled():
            return (await http.get(f"{url}?waiting")).text

        await http.get(url)
        return await eventually(filled)


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["default", "jupyter"])
async def test_a_preview_takes_no_runs_place_and_is_in_no_backup(own_console, tmp_path, profile):
    console = own_console(MAYRUN_MAX_SANDBOXES="1", DATABASE_URL="").start()
    team = Team(console, "allow-all")
    async with team.session(profile=profile) as session:
        made = await session.run(BOOK)
        running = asyncio.create_task(session.run("import time; time.sleep(600)"))
        request_id = await team.request_that_is("running")

        assert "Timbuktu" in await preview_of(team.reviewer, f"{made.url}changes/0")

        await team.reviewer.post(f"/requests/{request_id}/stop")
        assert (await running).status == "stopped"
    console.succeed("backup", tmp_path / "backup.tar")
    assert b"Timbuktu" not in (tmp_path / "backup.tar").read_bytes()
    assert console.query("SELECT 1 FROM approvals_filepreview WHERE reading LIKE '%Timbuktu%'")
    console.succeed("audit", "verify")
