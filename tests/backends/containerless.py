"""Parts for the tests of backends that run on this machine. Only harmless programs belong there."""

import os
import uuid
from pathlib import Path

from sandbox.backends.base import Owner
from sandbox.blocks import Block, Language
from sandbox.jobs import Job
from sandbox.manifest import Manifest
from tests.backends.contract import Offered
from tests.rig.console import LiveConsole


def owner(**options):
    return Owner(f"test-{uuid.uuid4().hex}", "runner", **options)


def shell(code, *entries, timeout=60):
    return Job((Block(Language.SHELL, code),), Manifest.of(entries), timeout)


def is_alive(pid):
    return Path("/proc", str(int(pid))).exists()


def console_without_docker(folder, **environment):
    return LiveConsole(folder, DOCKER_HOST=f"unix://{folder}/no-docker.sock", **environment)


def offer(console, backend, table, unkept, *flags):
    """Yields for a fixture, and checks the record afterwards."""
    file = console.data.parent / f"our-{backend}.toml"
    file.write_text(f'version = 1\nbackend = "{backend}"\n[{backend}]\n{table}')
    try:
        console.start(*flags).succeed("profile", "add", file)
        yield Offered(console, file.stem, backend, unkept)
        console.succeed("audit", "verify")
        assert "Traceback" not in console.log.read_text()
    finally:
        console.close()


# Root's own Python is often in a folder that no other user may enter.
IS_ROOT = os.geteuid() == 0
LOCAL_SETTINGS = {"user": "nobody", "python": "/usr/bin/python3"} if IS_ROOT else {}
