"""Filters that apply as they change, and what the page shows when typing or the network fails."""

import asyncio
import re
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.template.loader import render_to_string
from django.test import RequestFactory
from playwright.async_api import expect

from console.pages.audit import Count
from console.pages.days import Days
from tests.browser.steps import button
from tests.browser.test_auditor import exported
from tests.browser.test_looks import PHONE
from tests.rig.team import Team

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
async def searched(console):
    """Three requests that the policy denies, so that nothing need run."""
    team = Team(console)
    for title in ("Apples", "Apricots", "Pears"):
        async with team.session(title) as session:
            assert (await session.run("import tidal_charts")).status == "denied"
    return team


@pytest.fixture
async def page(searched, open_page):
    return await open_page(f"{searched.console.url}/audit/", searched.auditor)


def box(page):
    return page.get_by_role("searchbox")


def field(page, label):
    return page.get_by_label(label, exact=True)


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def is_a_search(url):
    return urlsplit(url).path == "/audit/"


async def lists(page, *titles):
    await expect(page.locator("#results:not([aria-busy]) .subject > a")).to_have_text(titles)
    await expect(page.locator("#total[role=status]")).to_contain_text(f"{len(titles)} request")


def quarter(back):
    return Days.latest(datetime.now(UTC).date(), 3, 2)[back]


async def test_typing_searches_keeps_the_caret_and_is_one_step_back(page):
    await box(page).press_sequentially("Apts")
    await lists(page)
    for key in ("ArrowLeft", "ArrowLeft"):
        await page.keyboard.press(key)
    await page.keyboard.type("ric")
    await expect(page.locator(".no-match")).to_contain_text("Apricts")
    await page.keyboard.type("o")
    await lists(page, "Apricots")
    await field(page, "Outcome").select_option("failed")
    await lists(page)
    assert query_of(page.url) == {"q": "Apricots", "outcome": "failed"}

    await page.go_back()
    await lists(page, "Apricots")
    await expect(field(page, "Outcome")).to_have_value("")
    await page.go_back()
    await lists(page, "Pears", "Apricots", "Apples")
    await expect(box(page)).to_have_value("")


async def test_a_preset_puts_its_days_in_the_address_and_no_match_leads_on(page):
    last = quarter(1)
    await box(page).fill("Pears")
    await field(page, "Period").select_option(label=f"Last quarter ({last.name})")

    await expect(page.locator("#total")).to_have_text(f"0 requests, {last.name}")
    assert query_of(page.url) == {"q": "Pears", "since": str(last.first), "until": str(last.last)}
    await field(page, "To").fill(str(last.first))
    await expect(field(page, "Period").locator(":checked")).to_have_text("Other dates")
    await page.get_by_role("link", name="1 matches outside this period").click()
    await lists(page, "Pears")


async def test_a_slow_answer_never_replaces_a_later_one(page):
    held = asyncio.Queue()
    await page.route(lambda url: "q=Apples" in url, held.put)
    await box(page).fill("Apples")
    slow = await held.get()
    await expect(page.locator("#results")).to_have_attribute("aria-busy", "true")

    async with page.expect_event("requestfailed", lambda request: request is slow.request):
        await box(page).fill("Pears")

    await lists(page, "Pears")


async def test_a_total_that_is_cut_short_is_counted_next_unless_the_search_moves_on(page):
    counts = asyncio.Queue()

    async def cut_short(route):
        if "count=all" in route.request.url:
            counts.put_nowait(route)
            return
        whole = await (await route.fetch()).text()
        await route.fulfill(body=re.sub('<strong id="counted">.*?</strong>', short, whole))

    context = {"total": Count(1, is_exact=False), "noun": "request"}
    short = render_to_string("audit/total.html", context, RequestFactory().get("/audit/?q=Ap"))
    await page.route(lambda url: query_of(url).get("q") in ("Ap", "Apr"), cut_short)
    await box(page).fill("Apr")
    late = await counts.get()
    async with page.expect_event("requestfailed", lambda request: request is late.request):
        await box(page).fill("Ap")
    count = await counts.get()
    await expect(page.locator("#total")).to_contain_text("More than 1")

    await count.continue_()

    await lists(page, "Apricots", "Apples")


async def test_an_error_waits_until_the_typing_is_done(page):
    alert, total = page.locator("#results [role=alert]"), page.locator("#total")
    await field(page, "From").press_sequentially("0301")
    await expect(total).to_contain_text("Not searched yet")
    await page.keyboard.type("20")
    await expect(alert).to_have_count(0)
    await box(page).focus()
    await expect(alert).to_contain_text("From: Give a whole date")
    await expect(page.locator("tbody tr")).to_have_count(0)
    await field(page, "From").fill("2020-03-01")
    await lists(page, "Pears", "Apricots", "Apples")

    await field(page, "To").fill("2019-03-01")
    await expect(total).to_contain_text("Not searched yet")
    await expect(alert).to_have_count(0)
    await page.keyboard.press("Enter")
    await expect(alert).to_have_text("To: That is before the first day.")
    await expect(field(page, "To")).to_have_attribute("aria-invalid", "true")


@pytest.mark.parametrize(
    "fault", [lambda route: route.abort(), lambda route: route.fulfill(status=502, body="Gateway")]
)
async def test_a_failed_search_says_so_and_leaves_no_old_results(page, fault):
    await page.route(is_a_search, fault, times=1)
    await box(page).fill("Pears")

    await expect(page.locator("#results")).to_contain_text("The console did not answer")
    await expect(page.locator("tbody tr")).to_have_count(0)
    await expect(page.locator("#total")).to_be_empty()
    await button(page, "Try again").click()
    await lists(page, "Pears")


async def test_an_ended_sign_in_says_so_and_keeps_the_search(page):
    await page.context.clear_cookies()
    await box(page).fill("Pears")

    await expect(page.locator("#results")).to_contain_text("Your sign-in has ended")
    await expect(page.locator("tbody tr")).to_have_count(0)
    await page.get_by_role("link", name="Sign in again").click()
    await expect(field(page, "Username")).to_be_visible()
    assert query_of(page.url) == {"next": "/audit/?q=Pears"}


async def test_exports_and_packs_take_what_is_typed_before_it_is_answered(page):
    await page.route(is_a_search, lambda route: None)
    await page.route(lambda url: "pack" in urlsplit(url).path, lambda r: r.fulfill(status=204))
    await box(page).fill("Pears")

    table = await exported(page, "CSV")
    await box(page).fill("Apples")
    async with page.expect_request(lambda request: request.method == "POST") as pack:
        await page.locator(".takeaway form button").click()

    assert ("Pears" in table, "Apples" in table) == (True, False)
    assert query_of((await pack.value).url) == {"q": "Apples"}


async def test_events_and_oversight_follow_their_filters_too(page):
    await page.get_by_role("link", name="Events", exact=True).click()
    await field(page, "What happened").select_option("request.submitted")
    await expect(page.locator("#total")).to_contain_text("3 events")

    await page.get_by_role("link", name="Oversight").click()
    await expect(page.locator("#total")).to_contain_text("3 requests")
    await field(page, "Period").select_option(label=f"Last quarter ({quarter(1).name})")
    await expect(page.locator("#results")).to_contain_text("No agent asked to run code")


async def test_it_all_works_on_a_phone_with_no_script(searched, open_page):
    url = f"{searched.console.url}/audit/"
    page = await open_page(url, searched.auditor, viewport=PHONE, java_script_enabled=False)
    for tab in await page.locator(".tabs a").all():
        await expect(tab).to_be_in_viewport(ratio=1)

    await box(page).fill("Pears")
    await field(page, "Period").select_option(label=f"This quarter ({quarter(0).name})")
    await button(page, "Search").click()
    await lists(page, "Pears")
    await expect(field(page, "From")).to_have_value(str(quarter(0).first))
    assert "Apples" not in await exported(page, "CSV")
    await field(page, "From").fill("2020-01-01")
    await field(page, "To").fill("2020-01-31")
    await button(page, "Search").click()
    await expect(page.locator("#total")).to_have_text("0 requests, January 2020")
