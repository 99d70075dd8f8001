"""An auditor asks for all that touched upi.csv last quarter, who allowed it, and proof of that."""

import asyncio
import csv
import io
import shlex
import shutil
import signal
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect

from tests.rig.clock import Clock
from tests.rig.console import id_in
from tests.rig.installs import client_alone
from tests.rig.team import Team

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

READS = "print(len(open('upi.csv').readlines()))"
# Its text does not name the file.
READS_BY_PATTERN = "import glob\nprint(len(open(glob.glob('u*')[0]).read()))"
READS_NOTHING = "print(6 * 7)"


async def run(team, reviewer, title, code, inputs=()):
    """Returns the request's id."""
    async with team.session(title, inputs=inputs) as session:
        running = asyncio.create_task(session.run(code))
        await reviewer.decide("approve", await team.request_that_is("pending"), "Fine.")
        result = await running
    assert result.exit_code == 0
    return str(id_in(result.url))


async def saved(page, control, folder):
    async with page.expect_download() as download:
        await control.click()
    file = await download.value
    await file.save_as(folder / file.suggested_filename)
    return folder / file.suggested_filename


@pytest.fixture
async def history(own_console, tmp_path):
    """Real runs before, in and after last quarter. Returns the team, and ids by what they did."""
    now = datetime.now(UTC)
    this_quarter = datetime(now.year, (now.month - 1) // 3 * 3 + 1, 1, tzinfo=UTC)
    (upi := tmp_path / "upi.csv").write_text("bank,paid\nSBI,120\nHDFC,80\n")
    (sales := tmp_path / "sales.csv").write_text("region,sold\nWest,7\n")
    clock = Clock(tmp_path / "clock")
    console = own_console(**clock.environment)

    def restart_at(moment):
        console.kill(signal.SIGINT)
        clock.set(moment)
        console.start()

    restart_at(this_quarter - timedelta(days=120))
    team, others = Team(console, "review-all"), Team(console, "review-all")
    outside = [await run(team, team.person("eve", "reviewer"), "Too early", READS, [upi])]

    restart_at(this_quarter - timedelta(days=45))
    rita, raj = team.reviewer, team.second_reviewer
    read = {
        await run(team, rita, "Count payments", READS, [upi]): rita.name,
        await run(team, raj, "Size of inputs", READS_BY_PATTERN, [upi]): raj.name,
    }
    unread = await run(team, rita, "Arithmetic", READS_NOTHING, [upi])
    unrelated = await run(team, rita, "Regions", "print(open('sales.csv').read())", [sales])
    outside.append(await run(others, others.reviewer, "Another team's", READS, [upi]))

    restart_at(None)
    outside.append(await run(team, team.person("lee", "reviewer"), "Too late", READS, [upi]))
    return team, others, read, unread, [unrelated, *outside]


async def test_an_auditor_proves_all_that_touched_a_file_last_quarter(history, open_page, tmp_path):
    team, others, read, unread, left_out = history
    (desk := tmp_path / "desk").mkdir()
    installing = asyncio.create_task(asyncio.to_thread(client_alone, tmp_path))

    page = await open_page(f"{team.console.url}/audit/", team.auditor, timezone_id="Asia/Kolkata")
    await expect(page.locator("tbody tr")).to_have_count(6)
    presets = page.get_by_label("Period", exact=True)
    last_quarter = presets.locator("option", has_text="Last quarter")
    await presets.select_option(label=await last_quarter.text_content())
    await expect(page.locator("tbody tr")).to_have_count(4)
    await page.get_by_label("File", exact=True).fill("upi.csv")
    await expect(page.locator("tbody tr")).to_have_count(3)

    await page.get_by_role("link", name="Who read upi.csv").click()
    await expect(page.locator("#answer")).to_contain_text("3 requests could reach it; 2 opened it")
    for request_id, reviewer in read.items():
        row = page.locator("#opened tr", has=page.locator(f"a[href*='{request_id}']"))
        await expect(row).to_contain_text(reviewer)

    await page.get_by_role("button", name="Make an evidence pack").click()
    await expect(page.locator("#pack")).to_contain_text("3 requests", timeout=120_000)
    await expect(page.locator("#proves")).to_contain_text("every request")
    pack = await saved(page, page.get_by_role("button", name="Download the pack"), desk)
    await saved(page, page.get_by_role("link", name="Download the public key"), desk)
    program, *arguments = shlex.split(await page.locator("#verify-line").inner_text())

    programs = await installing

    def offline(*command):
        return subprocess.run(command, cwd=desk, env={}, capture_output=True, text=True)

    assert "No module named 'django'" in offline(programs / "python", "-c", "import django").stderr
    proven = offline(programs / program, *arguments)
    assert (proven.returncode, proven.stderr) == (0, "")
    assert "VERIFIED. 3 requests" in proven.stdout
    assert "\nCOMPLETE." in proven.stdout

    with zipfile.ZipFile(pack) as archive:
        archive.extract("report.html", desk)
        table = archive.read("requests.csv").decode("utf-8-sig")
        everything = b"".join(map(archive.read, archive.namelist())).decode(errors="replace")
    approvers = {row["request"]: row["approved_by"] for row in csv.DictReader(io.StringIO(table))}
    assert approvers == read | {unread: team.reviewer.name}
    for private in ("Another team's", others.reviewer.name, left_out[2]):
        assert private not in everything

    report = await open_page((desk / "report.html").as_uri())
    await report.pdf(path=desk / "report.pdf", prefer_css_page_size=True)
    if reader := shutil.which("pdftotext"):
        printed = " ".join(offline(reader, "report.pdf", "-").stdout.split())
    else:
        printed = await report.locator("body").inner_text()
    for words in ("upi.csv", "Count payments", "Size of inputs", *read.values()):
        assert words in printed
    for title in ("Too early", "Too late", "Regions"):
        assert title not in printed

    await page.get_by_role("link", name="Integrity", exact=True).click()
    await page.get_by_text("Check against checkpoints").click()
    kept = await saved(page, page.get_by_role("button", name="Sign now and download"), desk)
    await page.get_by_label("Checkpoints").set_input_files(kept)
    await page.get_by_label("Your copy of the public key").fill((desk / "mayrun.pub").read_text())
    await page.get_by_role("button", name="Verify now").click()
    result = page.locator("#verification")
    await expect(result).to_contain_text("agrees with the checkpoint", timeout=180_000)
    assert (await result.inner_text()).count("their content and their files") == 1
