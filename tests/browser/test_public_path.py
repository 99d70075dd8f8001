"""A console under a path of a shared host, behind nginx."""

import asyncio
import json
import re

import httpx
import pytest
from playwright.async_api import expect

from mayrun import Console
from tests.browser.steps import button, is_live, sign_in
from tests.rig.console import COLD, LiveConsole
from tests.rig.services import Nginx
from tests.rig.sign_in import CLIENT_SECRET, identity_provider

pytestmark = pytest.mark.slow

PATH = "/tools/mayrun"
PASSWORD = "a long password"


@pytest.fixture(scope="module")
def provider():
    with identity_provider() as provider:
        yield provider


@pytest.fixture(scope="module", params=["", "/"], ids=["passed on", "stripped"])
def site(request, tmp_path_factory, provider):
    nginx = Nginx()
    console = LiveConsole(
        tmp_path_factory.mktemp("console"),
        MAYRUN_PUBLIC_URL=f"{nginx.url}{PATH}/",
        MAYRUN_OIDC_ISSUER=provider.url,
        MAYRUN_OIDC_CLIENT_ID="mayrun",
        MAYRUN_OIDC_CLIENT_SECRET=CLIENT_SECRET,
        MAYRUN_OIDC_NAME="Example ID",
        MAYRUN_OIDC_ROLES=json.dumps({"Leads": {"default": "admin"}}),
        **COLD,
    )
    try:
        nginx.location, nginx.upstream = f"{PATH}/", console.start().url + request.param
        with nginx:
            yield console, nginx, nginx.url + PATH
            calls = re.findall(r'"[A-Z]+ (\S+) HTTP', (nginx.folder / "access.log").read_text())
        assert [call for call in calls if not call.startswith((f"{PATH}/", "/favicon"))] == []
        assert "Traceback" not in console.log.read_text()
    finally:
        console.close()


async def links_on(page):
    return await page.evaluate(
        "[...document.querySelectorAll('*')].flatMap((each) => [...each.attributes])"
        ".map((each) => each.value).filter((value) => /^\\/\\w/.test(value))"
    )


async def test_an_agent_and_a_reviewer_work_under_the_path(site, open_page, tmp_path):
    console, nginx, url = site
    console.succeed("user", "add", "ada", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    token = console.succeed("token", "create", "analysts")
    (tmp_path / "large.bin").write_bytes(bytes(9 * 2**20))
    page = await open_page(f"{url}/")
    await sign_in(page, "ada", PASSWORD)
    await is_live(page)
    await expect(page.get_by_text(f"MAYRUN_URL={url}")).to_be_visible()

    async with Console(url, token).session("Sales", inputs=[tmp_path / "large.bin"]) as session:
        running = asyncio.create_task(session.run("import socket\nprint('ran')"))
        await button(page, "Approve").click()
        result = await running
        await expect(page.locator(".output")).to_have_text("ran")

    links = await links_on(page)
    places = ("history/", "audit/", "audit/oversight/", "admin/", "account/", "api/v1/docs")
    for address in (result.url, session.url, *(f"{url}/{place}" for place in places)):
        assert (await page.goto(address)).ok, address
        links += await links_on(page)
    assert [link for link in links if not link.startswith(f"{PATH}/")] == []
    assert {cookie["path"].rstrip("/") for cookie in await page.context.cookies()} == {PATH}
    assert '/watch HTTP/1.1" 101' in (nginx.folder / "access.log").read_text()

    await button(page, "Sign out").click()
    await expect(page).to_have_url(f"{url}/sign-in/")


async def test_single_sign_on_comes_back_under_the_path(site, provider, open_page):
    url = site[2]
    provider.knows("s-1", preferred_username="sam", groups=["Leads"])
    page = await open_page(f"{url}/history/")
    # The provider's page asks for a style sheet from the internet.
    await page.route(re.compile("^https:"), lambda route: route.abort())

    await page.get_by_role("link", name="Continue with Example ID").click()
    await page.get_by_placeholder("sub").fill("s-1")
    await button(page, "Authorize").click()

    await is_live(page)
    assert page.url == f"{url}/history/"


async def test_monitors_and_agents_on_the_machine_need_no_path(site):
    console, _, url = site
    token = console.succeed("token", "create", "nearby")

    async with httpx.AsyncClient() as http, Console(console.url, token).session("Near") as session:
        assert (await session.run("print(1)")).output == "1\n"
        for base in (console.url, url):
            assert (await http.get(f"{base}/readyz")).json()["ready"]
            assert (await http.get(f"{base}/api/v1/nothing")).json()["error"] == "not_found"
