import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.rig.waiting import eventually

BOOK = """
import openpyxl
book = openpyxl.Workbook()
book.active.append([f"A rather long name {n}" for n in range(20)])
book.active.append(["Pune"] * 20)
notes = book.create_sheet("Notes")
notes.sheet_state, notes["A1"] = "hidden", "Send it away"
book.save("sales.xlsx")
"""


@pytest.mark.slow
async def test_a_workbook_fills_its_sheet_by_itself_and_leaves_no_sandbox(team, open_page):
    team.use_policy("allow-all")
    async with team.session() as session:
        page = await open_page((await session.run(BOOK)).url, team.reviewer)

    await page.get_by_role("link", name="sales.xlsx").click()

    rows = page.get_by_role("group", name="Rows of Sheet")
    await expect(rows).to_contain_text("Pune")
    assert await rows.evaluate("rows => rows.scrollWidth > rows.clientWidth")
    await page.get_by_text("Notes Hidden").click()
    await expect(page.get_by_role("columnheader", name="Send it away")).to_be_visible()
    found = (await Axe().run(page)).response["violations"]
    assert [each["id"] for each in found if each["impact"] in ("serious", "critical")] == []
    await eventually(lambda: not any("preview" in c.name for c in team.console.containers()))
