"""A backend's libraries load only when it is used. Without them, the rest goes on working."""

import subprocess
import sys

import pytest

from tests.backends.containerless import LOCAL_SETTINGS, console_without_docker
from tests.backends.contract import Offered

pytestmark = pytest.mark.slow

POOL = "https://127.0.0.1:10000/subscriptions/1/resourceGroups/data/sessionPools/agents"
PROFILES = {
    "kubernetes": f'image = "sandbox@sha256:{"0" * 64}"\n[kubernetes]',
    "azure": f'[azure]\npool = "{POOL}"\negress_off_attested_by = "Ada"',
    "local": "[local]\n" + "".join(f'{key} = "{value}"\n' for key, value in LOCAL_SETTINGS.items()),
}
FILES = {name: f'version = 1\nbackend = "{name}"\n{rest}' for name, rest in PROFILES.items()}
LIBRARIES = ("kubernetes", "websocket", "azure.identity", "azure.core")

DESCRIBE = f"""
import sys
from sandbox.backends.base import Backends, Owner
from sandbox.profiles import parse_profile
Backends(Owner("console", "runner"))
for name, text in {FILES!r}.items():
    parse_profile(name, text.encode()).description.ensure_installed()
print([name for name in {LIBRARIES!r} if name in sys.modules])
"""


def test_describing_a_profile_loads_no_backends_library():
    assert subprocess.check_output([sys.executable, "-c", DESCRIBE], text=True) == "[]\n"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """One that cannot import the libraries of either extra."""
    folder = tmp_path_factory.mktemp("console")
    hiding = f"import sys\nsys.modules.update(dict.fromkeys({LIBRARIES!r}))"
    (folder / "sitecustomize.py").write_text(hiding)
    console = console_without_docker(folder, PYTHONPATH=str(folder))
    try:
        yield console.start("--allow-local")
        assert "Traceback" not in console.log.read_text()
    finally:
        console.close()


def add(console, name):
    file = console.data.parent / f"{name}.toml"
    file.write_text(FILES[name])
    return console.command("profile", "add", file)


@pytest.mark.parametrize("name", ["kubernetes", "azure"])
async def test_every_error_names_the_extra_and_other_backends_still_run(console, name):
    advice = (
        f"The {name.capitalize()} backend needs the `{name}` extra. "
        f"In a clone of Mayrun, run: pip install '.[{name}]'"
    )
    added, listed = add(console, name), console.command("profile", "list")
    examined = console.command("doctor", name)
    async with Offered(console, name, name).team().session(profile=name) as session:
        refused = await session.run("echo ran", "sh")
    assert add(console, "local").stderr == ""
    async with Offered(console, "local", "local").team().session(profile="local") as session:
        ran = await session.run("echo ran", "sh")

    assert (added.exit_code, listed.exit_code, examined.exit_code) == (0, 0, 1)
    for said in (added.stderr, listed.stderr, examined.stdout, refused.output):
        assert advice in said
    assert (refused.status, ran.output) == ("refused", "ran\n")


def test_the_demo_stops_at_a_profile_that_it_could_not_run(console, tmp_path):
    (file := tmp_path / "pods.toml").write_text(FILES["kubernetes"])

    played = console.command("demo", "--profile", file)

    assert played.exit_code == 1
    assert "needs the `kubernetes` extra" in played.stderr
