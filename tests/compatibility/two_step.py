"""Keeps a console whose users have a second step: python -m tests.compatibility.two_step NAME

The keys in what it keeps protect nothing. A folder that has been released is never made again.
"""

import json
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import django
import httpx

from tests.rig.console import COLD, LiveConsole
from tests.rig.services import PostgreSQL, new_database

PASSWORD = "kept for later"
SECOND_STEP = "/sign-in/second-step/"
# Which recovery codes each user has used.
USED = {"rita": [0, 9], "raj": [4]}


def post(browser, path, **fields):
    browser.get(path)
    return browser.post(path, data=fields | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})


def gets_in(console, name, code=None):
    with httpx.Client(base_url=console.url, timeout=60) as browser:
        post(browser, "/sign-in/", username=name, password=PASSWORD)
        if code:
            post(browser, SECOND_STEP, code=code)
        return browser.get("/account/").status_code == 200


def enrol(console, name):
    """Returns what the user wrote down."""
    # It needs Django to be set up.
    from tests.rig.sign_in import App, recovery_codes_on

    with httpx.Client(base_url=console.url, timeout=60) as browser:
        post(browser, "/sign-in/", username=name, password=PASSWORD)
        app = App(browser.get("/account/two-step/").text)
        page = post(browser, "/account/two-step/", current=PASSWORD, code=app.code())
    codes = recovery_codes_on(page.text)
    assert all(gets_in(console, name, codes[number]) for number in USED[name])
    return {"key": app.key, "codes": codes}


def keep(target, scratch, database_url=""):
    kind = "postgresql" if database_url else "sqlite"
    (scratch / kind).mkdir()
    with closing(LiveConsole(scratch / kind, DATABASE_URL=database_url, **COLD).start()) as console:
        for name in ("plain", *USED):
            console.succeed("user", "add", name, "--password-stdin", stdin=PASSWORD)
        written_down = {name: enrol(console, name) for name in USED}
        if not database_url:
            console.succeed("backup", backup := scratch / "backup.tar")
            (target / "backup.tar.xz").write_bytes(lzma.compress(backup.read_bytes()))
    if database_url:
        command = ["pg_dump", "--inserts", "--no-owner", database_url]
        dump = subprocess.run(command, capture_output=True, check=True, text=True).stdout
        # Lines that only psql understands.
        (console.data / "dump.sql").write_text(re.sub(r"(?m)^\\.*", "", dump))
    shutil.make_archive(target / kind, "xztar", console.data)
    (target / f"{kind}.json").write_text(json.dumps(written_down, indent=2) + "\n")


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    (target := Path(__file__).parent / sys.argv[1]).mkdir()
    with tempfile.TemporaryDirectory() as scratch, PostgreSQL() as server:
        keep(target, Path(scratch))
        keep(target, Path(scratch), new_database(server.url))
