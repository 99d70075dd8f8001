"""An engine that has gVisor: the usual one if it does, and otherwise a private one.

`python -m tests.sandbox.gvisor COMMAND...` starts one that all of the command's processes share.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from sandbox.engine import connect
from sandbox.image.debian import download_packages
from sandbox.jobs import SandboxUnavailable
from sandbox.profiles import DEFAULT_IMAGE
from tests.sandbox.waiting import wait_until

on_both_runtimes = pytest.mark.parametrize(
    "platform",
    ["runc", pytest.param("runsc", marks=[pytest.mark.slow, pytest.mark.timeout(600)])],
    indirect=True,
    scope="module",
)


@contextmanager
def engine_with_runsc():
    """Yields the engine's address, or None for the usual one."""
    if shared := os.environ.get("TEST_RUNSC_HOST"):
        yield shared
        return
    with closing(connect(timeout=600)) as usual:
        if "runsc" in usual.info()["Runtimes"]:
            yield None
            return
        assert os.geteuid() == 0, "Add the runsc runtime to Docker, or run these tests as root."
        # Not pytest's folder: a socket's path must be short.
        with tempfile.TemporaryDirectory(prefix="mayrun-runsc-") as name:
            folder = Path(name)
            runsc = shutil.which("runsc") or unpack_runsc(folder, usual.version()["Arch"])
            with (
                private_engine(folder, runsc, usual.info()["Driver"]) as host,
                closing(connect(host, timeout=600)) as private,
            ):
                private.images.load(usual.images.get(DEFAULT_IMAGE).save(named=True))
                yield host


def unpack_runsc(folder, architecture):
    for archive in download_packages(["runsc"], architecture, folder / "apt"):
        subprocess.run(["dpkg-deb", "--extract", archive, folder / "runsc"], check=True)
    return str(folder / "runsc/usr/bin/runsc")


@contextmanager
def private_engine(folder, runsc, storage_driver):
    host = f"unix://{folder}/docker.sock"
    settings = {
        "hosts": [host],
        "data-root": f"{folder}/data",
        "exec-root": f"{folder}/exec",
        "pidfile": f"{folder}/pid",
        "storage-driver": storage_driver,
        "bridge": "none",
        "iptables": False,
        "runtimes": {"runsc": {"path": runsc, "runtimeArgs": ["--network=none"]}},
    }
    (folder / "daemon.json").write_text(json.dumps(settings))
    # In the machine's own network namespace, `bridge: none` would delete its docker0.
    command = ["unshare", "--net", "--mount", "dockerd", "--config-file", folder / "daemon.json"]
    with (folder / "log").open("wb") as log:
        engine = subprocess.Popen(command, stdout=log, stderr=log)

    def answers():
        assert engine.poll() is None, (folder / "log").read_text()
        try:
            connect(host).close()
        except SandboxUnavailable:
            return False
        return True

    try:
        wait_until(answers, seconds=60)
        yield host
    finally:
        engine.terminate()
        engine.wait(60)


if __name__ == "__main__":
    with engine_with_runsc() as host:
        ran = subprocess.run(sys.argv[1:], env=os.environ | {"TEST_RUNSC_HOST": host or ""})
    sys.exit(ran.returncode)
