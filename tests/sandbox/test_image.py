"""Builds use a local stand-in for the official base, and a loopback port for a dead registry."""

import ast
import socket
import threading
from pathlib import Path

import pytest

from sandbox import supervisor
from sandbox.image import bases, builder, progress, wheels
from sandbox.image.build import build_image, image_is_current
from sandbox.image.builder import ImageBuildFailed
from sandbox.profiles import DEFAULT_PROFILE, Profile
from tests.company.bases import import_official_python
from tests.sandbox.driver import python, shell

LIBRARIES = "pandas numpy scipy sklearn matplotlib seaborn openpyxl requests tabulate"
CONTENTS = shell("""
    for name in unzip zip file jq sqlite3 bc column ps awk bzip2 xz tree openssl; do
        command -v $name
    done
    locale -a
    find /usr/share/fonts -type f | sort
    python -c 'import lightgbm, ssl; print(ssl.create_default_context().cert_store_stats())'
    python -c 'import importlib.metadata as m; print(sorted(d.name for d in m.distributions()))'
""")


@pytest.fixture
def dead_address():
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound_but_not_listening.getsockname()[1]}"


@pytest.fixture(scope="module")
def stand_in(engine, new_tag, tmp_path_factory):
    tag = new_tag()
    import_official_python(engine, tmp_path_factory.mktemp("stand-in"), tag)
    return tag


def test_the_default_image_lists_exactly_its_pins(sandbox_backend, box):
    pins = [line for line in wheels.PINS.read_text().splitlines() if not line.startswith("#")]

    labelled = sandbox_backend.image(DEFAULT_PROFILE).packages

    assert sorted(name.replace("_", "-") for name in labelled) == sorted(pins)
    assert sorted(box.start().packages) == sorted(pins)


def test_bytecode_and_the_font_list_are_ready_made(box):
    program = python("""
        import logging, os, sys
        logging.basicConfig(level="INFO")
        import matplotlib.font_manager
        cached = [getattr(module, "__cached__", None) for module in sys.modules.values()]
        print([path for path in cached if path and "/lib/" in path and not os.path.exists(path)])
    """)

    assert box.output_of(program) == "[]"


def test_an_image_is_current_until_the_recipe_changes(monkeypatch):
    assert image_is_current()
    assert not image_is_current("mayrun-test-absent:latest")

    monkeypatch.setattr(bases, "CONTENTS", ("bc",))

    assert not image_is_current()


def test_a_build_without_an_engine_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")

    assert not image_is_current()
    with pytest.raises(ImageBuildFailed, match="Docker is not running"):
        build_image(report=print)


def test_an_address_that_is_no_engines_is_not_taken_for_a_stopped_one(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "nonsense://")

    with pytest.raises(ImageBuildFailed, match="Docker's settings cannot be used"):
        build_image(report=print)


def test_a_broken_credential_helper_is_named(monkeypatch, tmp_path, new_tag):
    (tmp_path / "config.json").write_text('{"credsStore": "mayrun-test-absent"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (context := tmp_path / "context").mkdir()

    with (
        pytest.warns(UserWarning, match="not installed"),
        pytest.raises(ImageBuildFailed, match="credential helper failed"),
        builder.building() as (client, _),
    ):
        builder.build_folder(client, context, new_tag())


@pytest.mark.slow
def test_a_named_base_that_cannot_be_pulled_is_not_replaced(dead_address, new_tag):
    with pytest.raises(ImageBuildFailed, match="could not be pulled"):
        build_image(tag=new_tag(), base=f"{dead_address}/python:3.11", report=print)


def test_a_machine_without_apt_is_told_the_way_out(monkeypatch, tmp_path, new_tag):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(ImageBuildFailed, match="needs apt"):
        build_image(tag=new_tag(), base="debian", report=print)


def test_a_missing_requirements_file_is_named(tmp_path, new_tag):
    with pytest.raises(ImageBuildFailed, match="no requirements file"):
        build_image(tag=new_tag(), requirements=tmp_path / "absent.txt", report=print)


def test_a_long_step_keeps_saying_what_it_does(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.001)
    said, reminded = [], threading.Event()

    def report(line):
        said.append(line.partition(" ")[2])
        if len(said) == 3:
            reminded.set()

    with progress.Progress(report).step("Compiling"):
        reminded.wait()

    assert said[:3] == ["Compiling", "  still compiling", "  still compiling"]


def test_the_supervisor_keeps_to_the_grammar_of_python_3_9():
    for module in Path(supervisor.__file__).parent.rglob("*.py"):
        ast.parse(module.read_text(), feature_version=(3, 9))


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_with_no_registry_the_base_comes_from_debian(
    monkeypatch, dead_address, new_tag, open_session
):
    monkeypatch.setattr(bases, "OFFICIAL", f"{dead_address}/python:3.11")
    tag, said = new_tag(), []

    build_image(tag=tag, report=said.append)

    assert any("will come from Debian's packages" in line for line in said)
    assert open_session(tag).output_of(python(f"import {LIBRARIES.replace(' ', ', ')}")) == ""


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_official_base_gives_the_same_contents_and_needs_no_apt_on_the_host(
    monkeypatch, stand_in, new_tag, tmp_path, open_session, box, engine
):
    monkeypatch.setattr(bases, "OFFICIAL", stand_in)
    tag = new_tag()

    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        patch.setenv("no_proxy", "swordfish.invalid")
        build_image(tag=tag, report=print)

    session = open_session(tag)
    assert "swordfish" not in str([engine.images.get(tag).attrs, engine.api.history(tag)])
    assert session.output_of(shell("grep -s swordfish /* || true")) == ""
    assert session.output_of(CONTENTS) == box.output_of(CONTENTS)
    session.give({"csv.py": b"raise SystemExit(1)"})
    program = f"import os, csv, {LIBRARIES.replace(' ', ', ')}; print(os.__file__)"
    assert session.output_of(shell(f"python -c '{program}'")) == "/usr/local/lib/python3.11/os.py"


@pytest.mark.slow
def test_the_official_base_is_not_used_without_its_contents(
    monkeypatch, stand_in, new_tag, dead_address
):
    monkeypatch.setattr(bases, "OFFICIAL", stand_in)
    monkeypatch.setenv("MAYRUN_DEBIAN_MIRROR", f"http://{dead_address}")

    with pytest.raises(ImageBuildFailed, match="set MAYRUN_DEBIAN_MIRROR"):
        build_image(tag=new_tag(), report=print)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_teams_own_base_and_packages_need_no_debian_mirror(
    monkeypatch, stand_in, new_tag, tmp_path, dead_address, open_session, sandbox_backend
):
    monkeypatch.setenv("MAYRUN_DEBIAN_MIRROR", f"http://{dead_address}")
    # One that the image lacks, and one that it pins at another version.
    (tmp_path / "team.txt").write_text("iniconfig==2.0.0\nsix==1.16.0\n")
    tag, said = new_tag(), []

    image_id = build_image(
        tag=tag, base=stand_in, requirements=tmp_path / "team.txt", report=said.append
    )

    image = sandbox_backend.image(Profile(image=tag))
    added = {*image.packages} - {*sandbox_backend.image(DEFAULT_PROFILE).packages}
    assert (image.id, added) == (image_id, {"iniconfig==2.0.0", "six==1.16.0"})
    assert any("is used as it is" in line for line in said)
    chart = "import iniconfig, matplotlib.pyplot as plt; plt.title('né'); plt.savefig('a.png')"
    assert open_session(tag).output_of(python(chart)) == ""


@pytest.mark.slow
def test_any_image_with_python_works_as_it_is(stand_in, open_session, sandbox_backend):
    assert sandbox_backend.image(Profile(image=stand_in)).packages == ()
    assert open_session(stand_in).still_works()
