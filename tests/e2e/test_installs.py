"""Installs outside the checkout, with pip, as the README says to."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.rig.demo import running_demo

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository, so that changes not yet committed are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init", "--quiet"], ["add", "."], [*identity, "commit", "--message", "Copy"]):
        run("git", *step, cwd=folder)
    return folder


def install(folder, requirement):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement)
    return folder / "venv/bin"


def built_wheel(repository, folder):
    run(sys.executable, "-m", "uv", "build", "--quiet", "--out-dir", folder, repository)
    return next(folder.glob("*.whl"))


def git_url(repository, folder):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
async def test_the_demo_runs_from_an_installed_copy(repository, tmp_path, source):
    programs = install(tmp_path, source(repository, tmp_path))

    async with running_demo([programs / "mayrun"], tmp_path / "data") as demo:
        url = (await demo.until(r"Open (http\S+)/ "))[1]
        await demo.until("weekend failure rate: ")
        await demo.until("Waiting for a reviewer")

        async with httpx.AsyncClient(base_url=url) as browser:
            assert "Password" in (await browser.get("/sign-in/")).text
            assert "--accent" in (await browser.get("/static/mayrun/tokens.css")).text


def test_the_client_alone_needs_no_django_docker_or_framework(repository, tmp_path, team):
    programs = install(tmp_path, f"git+{repository.as_uri()}#subdirectory=client")
    installed = {
        row["name"].lower() for row in json.loads(run(programs / "pip", "list", "--format=json"))
    }
    environment = os.environ | {"MAYRUN_URL": team.console.url, "MAYRUN_TOKEN": team.token}

    printed = run(
        programs / "python", CHECKOUT / "examples/no_framework.py", env=environment, cwd=tmp_path
    )

    assert "mayrun-client" in installed
    assert not installed & {"autogen-core", "django", "docker", "mayrun", "mcp"}
    assert "finished" in printed

    (request_id,) = team.requests()
    (tmp_path / "receipt").write_text(team.console.succeed("audit", "receipt", request_id))
    key = team.console.succeed("audit", "key", "show")
    assert "VERIFIED" in run(programs / "mayrun-verify", "receipt", "--key", key, cwd=tmp_path)
