import asyncio
import importlib.util
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.async_api import expect


def offline_verifier(folder):
    """A Python with the verifier and its libraries, no other package and no sockets."""
    folder.mkdir()
    for name in ("mayrun_verify", "rfc8785", "rfc3161_client", "cryptography", "_cffi_backend"):
        origin = Path(importlib.util.find_spec(name).origin)
        if origin.name == "__init__.py":
            shutil.copytree(origin.parent, folder / name)
        else:
            shutil.copy(origin, folder)

    def run(code, *arguments):
        # The library that reads certificates imports `socket`, so it is any use that is refused.
        no_network = "import sys; sys.addaudithook(lambda e, _: e[:7] == 'socket.' and sys.exit(e))"
        command = [sys.executable, "-S", "-c", f"{no_network}; {code}", *arguments]
        return subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)

    assert "No module named 'django'" in run("import django").stderr
    assert "socket.__new__" in run("import socket; socket.socket()").stderr
    return lambda *given: run("from mayrun_verify.command import *; sys.exit(main())", *given)


async def exported(page, file_format):
    async with page.expect_download() as download:
        await page.get_by_text(file_format, exact=True).click()
    return await asyncio.to_thread((await (await download.value).path()).read_text)


@pytest.mark.slow
async def test_an_auditor_finds_who_approved_code_that_had_a_file_and_proves_it(
    team, open_page, tmp_path
):
    payroll = tmp_path / "payroll.csv"
    payroll.write_text("name,pay\nAsha,100\n")
    for reviewer, inputs in ((team.second_reviewer, [payroll]), (team.reviewer, [])):
        async with team.session("Pay review", inputs=inputs) as session:
            running = asyncio.create_task(session.run("import socket\nprint(socket.AF_INET)"))
            await reviewer.decide("approve", await team.request_that_is("pending"), "Harmless.")
            await running
    today = datetime.now(UTC).date()

    page = await open_page(f"{team.console.url}/audit/", team.auditor)
    await expect(page.locator("tbody tr")).to_have_count(2)
    await page.get_by_label("File", exact=True).fill("payroll.csv")
    await page.get_by_label("From", exact=True).fill(str(today - timedelta(days=90)))
    await page.get_by_label("To", exact=True).fill(str(today + timedelta(days=1)))
    assert (await exported(page, "CSV")).count("Pay review") == 1
    await page.get_by_label("File", exact=True).press("Enter")
    await expect(page.locator("tbody tr")).to_have_count(1)
    await page.get_by_role("link", name="Pay review").click()
    await expect(page.locator(".story")).to_contain_text(f"{team.second_reviewer.name} approved it")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download the receipt").click()
    await (await download.value).save_as(receipt := tmp_path / "receipt.json")
    await page.goto(f"{team.console.url}/audit/events/")
    await page.get_by_label("What happened").select_option("request.approved")
    assert len((await exported(page, "JSON Lines")).splitlines()) == 2
    await page.goto(f"{team.console.url}/audit/integrity/")
    key = await page.locator("#public-key").inner_text()

    verify = offline_verifier(tmp_path / "offline")
    proven = verify(receipt, "--key", key, "--file", payroll)
    assert (proven.returncode, proven.stderr) == (0, "")
    assert f"{team.second_reviewer.name} approved it" in proven.stdout
    receipt.write_text(receipt.read_text().replace(team.second_reviewer.name, team.reviewer.name))
    assert "'actor' was altered" in verify(receipt, "--key", key).stderr
