"""Keeps what this version stores, for later ones to open: python -m tests.compatibility.keep NAME

The keys in what it keeps protect nothing. A folder that has been released is never made again.
"""

import asyncio
import lzma
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.rig.console import LiveConsole, id_in
from tests.rig.team import Team

POLICY = """version = 1
name = "kept"
expiry_seconds = 600
allowed_modules = ["ours"]

[categories]
install = "deny"
"""


async def use(team, folder):
    (folder / "sales.csv").write_text("region,amount\nदक्षिण,7\n")
    async with team.session("Kept", inputs=[folder / "sales.csv"]) as session:
        await session.run("open('copy.csv', 'w').write(open('sales.csv').read())")
        await session.run("pip install ours", "sh")
        for decide in (team.reject_next, team.approve_next):
            code = f"import os\nprint(os.getenv('{decide.__name__}'))"
            await asyncio.gather(session.run(code), decide("For the record."))
        erased = await session.run("print('to be erased')")
    async with team.session("Kept, with a kernel", profile="jupyter") as cells:
        await cells.run("x = 6")
        await cells.run("x * 7")
    team.console.succeed("audit", "erase", id_in(erased.url), "--reason", "Asked.", "--yes")
    return id_in(session.url)


def keep(target, scratch):
    (target / "policy.toml").write_text(POLICY)
    with closing(LiveConsole(scratch).start()) as console:
        team = Team(console, target / "policy.toml")
        session_id = asyncio.run(use(team, scratch))
        for name, command in {
            "receipt.json": ("receipt", session_id),
            "kept.checkpoint": ("checkpoint",),
            "public-key": ("key", "show"),
        }.items():
            (target / name).write_text(console.succeed("audit", *command) + "\n")
        console.succeed("backup", scratch / "backup.tar")
    (target / "backup.tar.xz").write_bytes(lzma.compress((scratch / "backup.tar").read_bytes()))
    shutil.make_archive(target / "data", "xztar", console.data)


if __name__ == "__main__":
    (target := Path(__file__).parent / sys.argv[1]).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        keep(target, Path(scratch))
