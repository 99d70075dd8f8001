"""Containers come and go with their console, and an absent engine is a plain refusal."""

import os
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from sandbox.backends.base import AlreadyTaken, Owner
from sandbox.backends.docker import backend as docker_backend
from sandbox.backends.docker.backend import DockerBackend
from sandbox.jobs import Ending, Job, SandboxUnavailable
from sandbox.manifest import Manifest
from sandbox.profiles import DEFAULT_PROFILE, Profile
from tests.sandbox.driver import Session, python, shell, text, told
from tests.sandbox.gvisor import on_both_runtimes
from tests.sandbox.waiting import wait_until

CONSOLE = """
import sys
from sandbox.backends.base import Owner
from sandbox.backends.docker.backend import DockerBackend
from sandbox.profiles import Profile
from tests.sandbox.driver import Session, shell

console, code, host, runtime = (argument or None for argument in sys.argv[1:])
backend = DockerBackend(Owner(console, "runner"), host=host)
session = Session(backend, Profile(runtime=runtime), None)
session.start()
if code:
    session.run(shell(code), timeout=600, on_output=lambda _: print("running", flush=True))
print("running", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def containers(engine):
    return lambda label: engine.containers.list(
        all=True, filters={"label": f"mayrun.{label}"}, ignore_removed=True
    )


def test_closing_removes_the_container_and_leaks_nothing(open_session, containers, sandbox_backend):
    for _ in range(2):
        open_session().start().close(wait=True)
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    session = open_session()
    sandbox = session.start()

    sandbox.close()
    sandbox.close()
    sandbox_backend.owner.background.wait(at_most=0)

    assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors
    assert not sandbox.usable
    assert containers(f"session={session.id}") == []
    assert sandbox.run(Job((shell("true"),), Manifest(), 5), None).ending is Ending.UNKNOWN


@on_both_runtimes
@pytest.mark.parametrize("code", ["", "echo; sleep 600", "yes"], ids=["idle", "quiet", "loud"])
def test_a_killed_console_leaves_no_container(containers, platform, code):
    console_id = f"test-{uuid.uuid4().hex}"
    command = [sys.executable, "-c", CONSOLE, console_id, code]
    command += [platform.host or "", platform.runtime or ""]
    root = Path(__file__).parents[2]
    with subprocess.Popen(
        command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as console:
        assert console.stdout.readline() == b"running\n"
        assert len(containers(f"console={console_id}")) == 1

        console.kill()

    wait_until(lambda: not containers(f"console={console_id}"))


def test_a_warm_sandbox_goes_to_one_session_only(sandbox_backend):
    warm = sandbox_backend.start_warm(DEFAULT_PROFILE, sandbox_backend.image(DEFAULT_PROFILE).id)

    with closing(warm.assign("first")) as sandbox:
        with pytest.raises(AlreadyTaken):
            warm.assign("second")
        warm.close()

        assert (warm.usable, sandbox.usable) == (False, True)


def test_a_container_removed_while_idle_is_noticed(box, engine):
    sandbox = box.start()

    box.containers(engine)[0].remove(force=True)

    wait_until(lambda: not sandbox.usable)


def test_a_container_lost_in_a_run_is_an_unknown_outcome_with_its_output(box, engine):
    def remove(_):
        box.containers(engine)[0].remove(force=True)

    outcome = box.run(shell("echo so far; sleep 60"), on_output=remove)

    assert (outcome.ending, text(outcome), outcome.manifest) == (Ending.UNKNOWN, "so far\n", None)
    assert "lost" in told(outcome)


def test_closing_from_another_thread_ends_a_run(box):
    sandbox, started = box.start(), threading.Event()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(box.run, shell("echo; sleep 600"), on_output=lambda _: started.set())
        assert started.wait(30)

        sandbox.close()

        assert run.result().ending is Ending.UNKNOWN


def test_a_run_that_is_already_stopped_never_starts(box):
    stop = threading.Event()
    stop.set()

    outcome = box.run(shell("echo ran"), stop=stop)

    assert (outcome.ending, outcome.output) == (Ending.STOPPED, b"")


def test_a_sweep_takes_only_this_consoles_orphans(store, containers):
    ours, theirs = f"test-{uuid.uuid4().hex}", f"test-{uuid.uuid4().hex}"
    live, dead, foreign = sessions = [
        Session(DockerBackend(Owner(console, runner)), DEFAULT_PROFILE, store)
        for console, runner in [(ours, "live"), (ours, "dead"), (theirs, "dead")]
    ]
    with closing(live), closing(dead), closing(foreign), ThreadPoolExecutor() as pool:
        list(pool.map(Session.start, sessions))

        assert live.backend.sweep(live_runners=["live"]) == 1

        assert [len(containers(f"session={session.id}")) for session in sessions] == [1, 0, 1]


def test_away_from_pid_1_the_supervisor_kills_only_its_own_run(
    open_session, containers, monkeypatch
):
    walls = docker_backend.walls
    monkeypatch.setattr(docker_backend, "walls", lambda *args: walls(*args) | {"init": True})
    session = open_session()
    session.start()
    containers(f"session={session.id}")[0].exec_run(["tail", "-f", "/dev/null"], detach=True)

    session.output_of(shell("sleep 600 & until pgrep tail && pgrep sleep; do :; done"))

    assert session.output_of(shell("pgrep -c tail; pgrep -c sleep; true")).split() == ["1", "0"]


def test_a_missing_engine_is_named_and_found_when_it_returns(tmp_path):
    address = tmp_path / "docker.sock"
    backend = DockerBackend(Owner("test", "runner"), host=f"unix://{address}")
    real = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")

    for attempt in (lambda: backend.image(DEFAULT_PROFILE), lambda: backend.sweep(())):
        with pytest.raises(SandboxUnavailable, match=r"Docker is not running\. Start it"):
            attempt()
    address.symlink_to(real)

    assert any(name.startswith("pandas==") for name in backend.image(DEFAULT_PROFILE).packages)


def test_a_missing_image_says_how_to_build_it(sandbox_backend):
    profile = Profile(image="mayrun-test-absent:latest")

    with pytest.raises(SandboxUnavailable, match=r"is missing.*`mayrun image build`"):
        sandbox_backend.image(profile)
    with pytest.raises(SandboxUnavailable, match="is missing"):
        sandbox_backend.start(profile, "sha256:" + "0" * 64, "session")


def test_a_missing_runtime_is_named(sandbox_backend):
    image = sandbox_backend.image(DEFAULT_PROFILE)

    with pytest.raises(SandboxUnavailable, match="no runtime named absent"):
        sandbox_backend.start(Profile(runtime="absent"), image.id, "session")


def test_an_image_without_python_is_refused_and_leaves_nothing(
    sandbox_backend, engine, new_tag, containers
):
    tag = new_tag()
    engine.api.import_image_from_data(bytes(10240), *tag.split(":"))

    with pytest.raises(SandboxUnavailable, match="has no `python3`"):
        sandbox_backend.start(Profile(image=tag), tag, "no-python")

    assert containers("session=no-python") == []


@pytest.mark.slow
def test_a_long_silence_is_not_a_lost_connection(box):
    assert (
        box.output_of(python("import time; time.sleep(65); print('awake')"), timeout=90) == "awake"
    )
