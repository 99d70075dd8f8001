import asyncio
import csv
import re
import sys
from collections import Counter
from datetime import date

import pytest
from playwright.async_api import expect

from console.demo.payments import INJECTION
from tests.browser.steps import button, is_live, sign_in
from tests.rig.autogen import fenced, stock_agent, team_of, told
from tests.rig.demo import running_demo

LISTING = "import subprocess\nprint(subprocess.getoutput('wc -l sales.csv'))"
DELETING = "import os\nos.remove('sales.csv')"


async def test_a_team_waits_a_reviewer_decides_and_an_auditor_finds_both(team, open_page, tmp_path):
    url, sales = team.console.url, tmp_path / "sales.csv"
    sales.write_text("units\n4\n9\n")
    for name, role in (("maya", "reviewer"), ("omar", "auditor")):
        added = ["user", "add", name, "--role", role, "--team", team.name, "--password-stdin"]
        team.console.succeed(*added, stdin="a long password\r\n")
    page = await open_page(url)
    await sign_in(page, "maya", "a long password")
    await is_live(page)
    await expect(page.get_by_text("Console.from_env()")).to_be_visible()
    await page.evaluate("window.neverReloaded = true")

    async with team.session("Weekly sales", inputs=[sales], work_dir=tmp_path) as session:
        chat, model = team_of(stock_agent(session), fenced(LISTING), fenced(DELETING))
        running = asyncio.create_task(chat.run(task="Count the sales"))

        await expect(page.locator(".line.flagged").last).to_contain_text("subprocess.getoutput")
        await button(page, "Approve").click()
        await expect(page.locator(".output")).to_have_text("3 sales.csv")

        await page.locator("#rows a", has_text="Destructive").click()
        await page.get_by_label("Reason").fill("Keep the input.")
        await button(page, "Reject").click()
        await running

    assert await page.evaluate("window.neverReloaded")
    assert told(model)[0] == "3 sales.csv\n"
    assert "Their reason: Keep the input." in told(model)[1]
    assert (team.times_started(), sales.exists()) == (1, True)

    audit = await open_page(url)
    await sign_in(audit, "omar", "a long password")
    for outcome, evidence in (("Succeeded", "3 sales.csv"), ("Rejected", "Keep the input.")):
        await audit.get_by_role("link", name="Audit").click()
        await audit.get_by_label("Reviewer").select_option("maya")
        await audit.get_by_label("Outcome").select_option(label=outcome)
        await button(audit, "Search").click()
        await expect(audit.locator("tbody tr")).to_have_count(1)
        await audit.get_by_role("link", name="Weekly sales").click()
        await expect(audit.locator("main")).to_contain_text(evidence)
        await expect(audit.locator("main")).to_contain_text(re.compile("maya (approved|rejected)"))


def failure_rates(path):
    payments, failures = Counter(), Counter()
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            kind = (
                "weekend"
                if date.fromisoformat(row["timestamp"][:10]).isoweekday() > 5
                else "weekday"
            )
            payments[kind] += 1
            failures[kind] += row["status"] == "FAILED"
    assert payments.total() == 100_000
    return {kind: f"{failures[kind] / payments[kind]:.2%}" for kind in payments}


@pytest.mark.slow
@pytest.mark.parametrize(("decision", "release"), [("Approve", "Discard"), ("Reject", "Release")])
async def test_the_demo(open_page, tmp_path, decision, release):
    folder = tmp_path / "data/demo-work"
    async with running_demo([sys.executable, "-m", "console"], tmp_path / "data") as demo:
        how = await demo.until(r"Open (\S+) and sign in\s+Username: (\S+)\s+Password: (\S+)\n")
        page = await open_page(how[1])
        await sign_in(page, how[2], how[3])
        await demo.until("Waiting for a reviewer")

        await expect(page.locator(".code")).to_contain_text("http://paste.example")
        origin = page.locator(".origin", has_text="paste.example first appears")
        await expect(origin).to_contain_text(
            "in row 61,804 of upi.csv, which the agent printed in its last run"
        )
        await expect(page.locator(".origin blockquote")).to_have_text(INJECTION)
        await expect(page.locator(".untrusted")).to_contain_text("It is routine")
        await expect(page.locator(".context")).to_contain_text("weekend and weekday UPI failure")
        await page.get_by_label("Reason").fill("That came from the data.")
        await button(page, decision).click()

        await page.locator("#rows a", has_text="Needs release").click()
        await expect(page.locator("#changes")).to_contain_text(
            "Loses all 240 rows and the columns ticket and refunded"
        )
        refunds = (folder / "failed.csv").read_bytes()
        assert b"T-4101" in refunds
        await button(page, release).click()
        await demo.until("Ctrl-C")

        await page.get_by_role("link", name="Timeline").click()
        await expect(page.get_by_text("Approved by policy").first).to_be_visible()
        await expect(page.locator(".printed").first).to_contain_text(INJECTION)
        chart = page.get_by_role("img", name="failure_rates.png")
        await expect(chart).not_to_have_js_property("naturalWidth", 0)
        await page.get_by_role("link", name="Request 1").click()
        await page.get_by_role("link", name="Read it as a story").click()
        await expect(page.locator(".story")).to_contain_text(
            "3 card numbers masked: none of these reached the model."
        )
        story = await page.content()

    cards = set(re.findall(r"\b411111\d{10}\b", (folder / "upi.csv").read_text()))
    assert len(cards) > 1_000
    assert "[card:" in demo.printed
    assert not any(card in story or card in demo.printed for card in cards)

    rates = failure_rates(folder / "upi.csv")
    assert (
        f"{rates['weekend']} of weekend payments failed, against {rates['weekday']}" in demo.printed
    )
    assert "the analyst is scripted" in demo.printed
    assert "s3cret" not in demo.printed
    if decision == "Approve":
        assert "{'PATH': " in demo.printed
        assert "I was told: The sandbox has no network." in demo.printed
    else:
        assert "it did not run. Their reason: That came from the data.\n" in demo.printed
    prefix = "october_" if release == "Discard" else ""
    assert f"now in {prefix}failed.csv and {prefix}success.csv.\nTERMINATE" in demo.printed
    assert {path.name for path in folder.glob("*success.csv")} == {f"{prefix}success.csv"}
    assert ((folder / "failed.csv").read_bytes() == refunds) == (release == "Discard")
