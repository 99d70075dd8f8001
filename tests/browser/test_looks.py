import asyncio
import json

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.browser.steps import button

PHONE = {"width": 375, "height": 720}
CHART = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.savefig('line.png')\nprint('drawn')"
LONG = "import os\n" + "x = 1  # note\n" * 300 + f"print('{'wide' * 200}', len(os.environ))"
SALES = "id,city,note,amount\n" + "".join(f"{n},Pune,{'wide ' * 20},{n}\n" for n in range(9))
# Analysis cannot name these files, so an approval covers none of them.
SLIP = """
import json
for name, text in json.load(open("plan.json")).items():
    open(name, "w").write(text)
"""
PLAN = {"sales.csv": "id,city,note,tax\n1,,,2\n20,Oslo,,3\n", "Makefile": "all:\n\ttrue \n"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "look", [{}, {"color_scheme": "dark", "viewport": PHONE}], ids=["light", "dark phone"]
)
async def test_every_page_passes_axe_and_fits_its_screen(team, open_page, look, tmp_path):
    url = team.console.url
    (tmp_path / "sales.csv").write_text(SALES)
    (tmp_path / "plan.json").write_text(json.dumps(PLAN))
    async with (
        team.session("A title that goes on " * 8) as session,
        team.session(work_dir=tmp_path) as other,
    ):
        slipping = asyncio.create_task(other.run(SLIP))
        await team.approve_next()
        held = f"{url}/requests/{await team.request_that_is('awaiting_release')}/"
        drawn = await session.run(CHART)
        assert (await session.run("import tidal_charts")).status == "denied"
        waiting = asyncio.create_task(session.run(LONG))
        pending = f"{url}/requests/{await team.request_that_is('pending')}/"
        page = await open_page(url, team.admin, **look)
        paths = [
            "/",
            "/audit/",
            "/audit/events/",
            "/audit/file/?name=sales.csv",
            "/admin/",
            f"/admin/{team.name}/policy/",
            f"/admin/{team.name}/policy/?view=toml",
            "/now/",
            "/standing/",
            "/account/",
            "/sign-in/",
            "/none",
        ]
        paths += ["/audit/?q=line", "/audit/oversight/", "/audit/integrity/", "/audit/retention/"]
        paths += ["/audit/policies/", f"/audit/policies/{team.name}/1/", "/audit/people/"]
        pack = (await team.admin.post("/audit/packs/new?q=line")).headers["Location"]
        paths += ["/audit/packs/", pack]
        paths += [drawn.url.removeprefix(url) + page for page in ("record", "erase")]

        for address in [*(url + path for path in paths), drawn.url, session.url, held, pending]:
            await page.goto(address)
            found = (await Axe().run(page)).response["violations"]
            serious = [
                (fault["id"], fault["nodes"][0]["html"])
                for fault in found
                if fault["impact"] in ("serious", "critical")
            ]
            assert serious == [], address
            assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (
                address
            )

        await expect(button(page, "Approve")).to_be_in_viewport(ratio=1)
        assert await page.locator(".code").evaluate("code => code.scrollWidth <= code.clientWidth")
    await asyncio.gather(waiting, slipping)


async def test_on_a_phone_the_list_and_the_request_are_two_screens(team, open_page):
    async with team.session() as session:
        waiting = asyncio.create_task(session.run("import socket\n!echo a short command"))
        await team.request_that_is("pending")
        page = await open_page(team.console.url, team.reviewer, viewport=PHONE)
        await expect(page.locator(".code")).to_be_hidden()

        await page.locator("#rows a").click()
        await expect(page.locator("#rows")).to_be_hidden()
        python, command = [await page.locator(".line code").nth(n).bounding_box() for n in (0, 1)]
        assert (command["x"], command["width"]) == (python["x"], python["width"])
        await button(page, "Approve").click()

        assert (await waiting).status == "finished"


async def test_a_held_result_shows_its_concern_in_the_list_and_has_most_of_a_phone(
    team, open_page, tmp_path
):
    (tmp_path / "sales.csv").write_text(SALES)
    (tmp_path / "plan.json").write_text('{"sales.csv": ""}')
    async with team.session(work_dir=tmp_path) as session:
        slipping = asyncio.create_task(session.run(SLIP))
        await team.approve_next()
        held = f"{team.console.url}/requests/{await team.request_that_is('awaiting_release')}/"
        page = await open_page(held, team.reviewer)
        await expect(page.locator("#rows .tag")).to_be_in_viewport(ratio=0.99)

        await page.set_viewport_size(PHONE)
        changes, bar = [await page.locator(part).bounding_box() for part in ("#changes", ".bar")]
        assert bar["y"] - changes["y"] > 0.6 * PHONE["height"]
    await slipping
