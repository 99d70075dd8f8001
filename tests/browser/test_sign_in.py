"""Single sign-on and the second step in Chromium, under the console's CSP."""

import json
import re

import httpx
import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.browser.steps import button, is_live, sign_in
from tests.rig.cast import PASSWORD
from tests.rig.console import COLD, LiveConsole
from tests.rig.sign_in import CLIENT_SECRET, App, identity_provider, recovery_codes_on

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

LOOKS = {"light": ("light", 1280), "dark": ("dark", 1280), "phone": ("light", 375)}


@pytest.fixture(scope="module")
def provider():
    with identity_provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def console(tmp_path_factory, provider):
    console = LiveConsole(
        tmp_path_factory.mktemp("console"),
        MAYRUN_LOG_FORMAT="json",
        MAYRUN_OIDC_ISSUER=provider.url,
        MAYRUN_OIDC_CLIENT_ID="mayrun",
        MAYRUN_OIDC_CLIENT_SECRET=CLIENT_SECRET,
        MAYRUN_OIDC_NAME="Example ID",
        MAYRUN_OIDC_ROLES=json.dumps({"Leads": {"default": "admin"}}),
        **COLD,
    )
    try:
        yield console.start()
        console.succeed("audit", "verify")
        assert "own secret" not in console.log.read_text()
    finally:
        console.close()


@pytest.fixture
def check_looks(tmp_path):
    async def check_looks(page, name):
        for look, (scheme, width) in LOOKS.items():
            await page.emulate_media(color_scheme=scheme)
            await page.set_viewport_size({"width": width, "height": 800})
            await page.screenshot(path=tmp_path / f"{name}-{look}.png")
            found = (await Axe().run(page)).response["violations"]
            assert [(fault["id"], fault["nodes"][0]["html"]) for fault in found] == [], (name, look)
            assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        await page.set_viewport_size({"width": 1280, "height": 800})

    return check_looks


async def test_single_sign_on(console, provider, open_page, check_looks):
    page = await open_page(f"{console.url}/history/")
    # The provider's page asks for a style sheet from the internet.
    await page.route(re.compile("^https:"), lambda route: route.abort())
    await check_looks(page, "start")

    async def arrive_in(groups):
        provider.knows("s-1", preferred_username="sam", groups=groups)
        await page.goto(f"{console.url}/history/")
        await page.get_by_role("link", name="Continue with Example ID").click()
        await page.get_by_placeholder("sub").fill("s-1")
        await button(page, "Authorize").click()

    await arrive_in(["Chess"])
    await expect(page.get_by_role("heading")).to_have_text("You have no access here")
    await check_looks(page, "no-access")

    await arrive_in(["Leads"])
    await is_live(page)
    assert page.url == f"{console.url}/history/"

    console.succeed("user", "disable", "sam")
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


async def test_a_required_second_step(console, open_page, check_looks):
    for name, role in (("ada", "admin"), ("rita", "reviewer")):
        console.succeed("user", "add", name, "--role", role, "--password-stdin", stdin=PASSWORD)
    page = await open_page(f"{console.url}/admin/")
    await sign_in(page, "ada", PASSWORD)
    await button(page, "Require two-step").click()
    await sign_in(page, "ada", PASSWORD)

    await expect(page.get_by_text("Your team requires it")).to_be_visible()
    await check_looks(page, "set-up")
    app = App(await page.content())
    await page.get_by_label("Code", exact=True).fill(app.code())
    await button(page, "Turn on").click()
    codes = recovery_codes_on(await page.locator("#codes").inner_text())
    await check_looks(page, "recovery-codes")
    await page.get_by_role("link", name="I have saved them").click()
    await expect(button(page, "Make it optional")).to_be_visible()

    ritas = await open_page(console.url)
    await sign_in(ritas, "rita", PASSWORD)
    await expect(ritas.locator("#key")).to_be_visible()
    await ritas.get_by_label("Code", exact=True).fill(App(await ritas.content()).code())
    await button(ritas, "Turn on").click()
    await ritas.get_by_role("link", name="I have saved them").click()
    await page.reload()
    await check_looks(page, "admin")
    page.once("dialog", lambda question: question.accept())
    await button(page, "Reset two-step sign-in for rita").click()
    await expect(ritas.get_by_role("heading", name="Sign in")).to_be_visible()

    await button(page, "Sign out").click()
    await sign_in(page, "ada", PASSWORD)
    await page.get_by_label("Code").fill("1")
    await button(page, "Sign in").click()
    await expect(page.get_by_role("alert")).to_contain_text("That code is wrong")
    await check_looks(page, "code")
    await page.get_by_label("Code").fill(codes[0])
    await button(page, "Sign in").click()
    await expect(page.get_by_text("Recovery codes left: 9")).to_be_visible()

    for name, path in {"account": "/account/", "two-step": "/account/two-step/"}.items():
        await page.goto(console.url + path)
        await check_looks(page, name)
    for secret in (app.key, PASSWORD, *codes):
        assert secret not in console.log.read_text()


async def test_only_a_trusted_proxy_can_name_the_address(console):
    async def guess(source, forwarded_for):
        csrf = "a" * 32
        async with httpx.AsyncClient(
            transport=httpx.AsyncHTTPTransport(local_address=source, verify=False),
            cookies={"csrftoken": csrf},
            headers={"X-CSRFToken": csrf, "X-Forwarded-For": forwarded_for},
            timeout=60,
        ) as http:
            answer = await http.post(
                f"{console.url}/sign-in/", data={"username": "x", "password": "guess"}
            )
        return answer.status_code

    stranger, proxy = "127.0.0.2", "127.0.0.1"

    assert [await guess(stranger, f"192.0.2.{n}") for n in range(11)] == [200] * 10 + [429]
    assert [await guess(proxy, each) for each in (stranger, "192.0.2.1")] == [429, 200]
