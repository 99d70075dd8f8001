"""Installs outside the checkout, with no extras, as the README says to."""

import os
import shutil
import socket
import subprocess
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

import httpx
import pytest

from tests.rig.demo import running_demo

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
PROFILES = {
    "kubernetes": f'image = "sandbox@sha256:{"0" * 64}"',
    "azure": """
        [azure]
        pool = "https://{}/subscriptions/ours/resourceGroups/ours/sessionPools/ours"
        egress_off_attested_by = "Ada"
    """,
}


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


def environment_in(folder):
    """An empty one, without even pip. Returns its folder of programs."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    return folder / "venv/bin"


def install(folder, requirement):
    programs = environment_in(folder)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "install", "--quiet", "--no-compile", requirement)
    return programs


def distributions_beside(programs):
    (packages,) = programs.parent.glob("lib/*/site-packages")
    return {each.name.lower() for each in distributions(path=[str(packages)])}


@pytest.fixture(scope="module")
def from_a_git_url(repository, tmp_path_factory):
    return install(tmp_path_factory.mktemp("git-url"), f"git+{repository.as_uri()}")


@pytest.fixture(scope="module")
def from_a_wheel(repository, tmp_path_factory):
    """By uv, which is far quicker. pip installs the wheel that it builds from the git URL."""
    programs = environment_in(folder := tmp_path_factory.mktemp("wheel"))
    uv = [sys.executable, "-m", "uv", "--quiet"]
    run(*uv, "build", "--out-dir", folder, repository)
    run(*uv, "pip", "install", "--python", programs / "python", *folder.glob("*.whl"), cwd=folder)
    return programs


@pytest.fixture(params=["from_a_wheel", "from_a_git_url"])
def programs(request):
    return request.getfixturevalue(request.param)


def test_the_default_install_has_at_most_65_distributions(programs):
    installed = distributions_beside(programs)

    assert "mayrun" in installed
    assert len(installed) <= 65, sorted(installed)


async def test_the_demo_runs_from_an_installed_copy(programs, tmp_path):
    async with running_demo([programs / "mayrun"], tmp_path / "data") as demo:
        url = (await demo.until(r"Open (http\S+)/ "))[1]
        await demo.until("weekend failure rate: ")
        await demo.until("Waiting for a reviewer")

        async with httpx.AsyncClient(base_url=url) as browser:
            assert "Password" in (await browser.get("/sign-in/")).text
            assert "--accent" in (await browser.get("/static/mayrun/tokens.css")).text


@pytest.fixture
def mayrun(from_a_wheel, tmp_path):
    def mayrun(*arguments, **variables):
        apart = {"MAYRUN_DATA": str(tmp_path / "data"), "KUBECONFIG": str(tmp_path / "no-cluster")}
        return subprocess.run(
            [from_a_wheel / "mayrun", *arguments],
            env=os.environ | apart | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    return mayrun


@pytest.fixture
def nowhere():
    """An address where nothing answers."""
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound_but_not_listening.getsockname()[1]}"


def advice_for(extra):
    assert extra in PROJECT["optional-dependencies"]
    return f"needs the `{extra}` extra. In a clone of Mayrun, run: pip install '.[{extra}]'\n"


@pytest.mark.parametrize(
    ("extra", "variable", "url"),
    [
        ("postgresql", "DATABASE_URL", "postgresql://{}/mayrun"),
        ("redis", "REDIS_URL", "redis://{}"),
        ("s3", "MAYRUN_STORAGE_URL", "s3://files"),
    ],
)
def test_a_setting_without_its_extra_names_it(mayrun, nowhere, tmp_path, extra, variable, url):
    variables = {variable: url.format(nowhere), "AWS_ENDPOINT_URL": f"http://{nowhere}"}

    ran = mayrun("serve", "--port", "0", **variables)

    assert (ran.returncode, ran.stderr) == (1, f"Error: {variable} {advice_for(extra)}")
    assert not (tmp_path / "data/mayrun.sqlite3").exists()


def test_the_demos_model_without_its_extra_names_it(mayrun, nowhere):
    ran = mayrun("demo", "--model", "any", "--base-url", f"http://{nowhere}/v1")

    assert (ran.returncode, ran.stderr) == (1, f"Error: --model {advice_for('openai')}")


@pytest.mark.parametrize("backend", PROFILES)
def test_a_backend_without_its_extra_names_it(mayrun, nowhere, tmp_path, backend):
    profile = f'version = 1\nbackend = "{backend}"\n{PROFILES[backend].format(nowhere)}'
    (tmp_path / "remote.toml").write_text(profile)

    added = mayrun("profile", "add", "remote.toml")
    checked = mayrun("doctor", "remote")

    assert (added.returncode, checked.returncode) == (0, 1)
    for ran in (added, checked):
        assert advice_for(backend) in ran.stdout + ran.stderr
        assert "Traceback" not in ran.stdout + ran.stderr


def test_the_client_alone_needs_no_django_docker_or_framework(repository, tmp_path, team):
    programs = install(tmp_path, f"git+{repository.as_uri()}#subdirectory=client")
    installed = distributions_beside(programs)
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
