import os
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from sandbox.backends.local.backend import LocalBackend
from sandbox.jobs import Ending, ImageMissing, SandboxUnavailable
from sandbox.profiles import Profile
from tests.backends.containerless import IS_ROOT, LOCAL_SETTINGS, is_alive, owner, shell
from tests.sandbox.store import FolderStore
from tests.sandbox.waiting import wait_until


def local(**settings):
    return Profile(backend="local", local=LOCAL_SETTINGS | settings)


@pytest.fixture
def backend():
    backend = LocalBackend(owner(allows_local=True))
    yield backend
    backend.owner.background.wait(at_most=0)


@pytest.fixture
def sandbox(backend, monkeypatch):
    monkeypatch.setenv("CONSOLE_SECRET", "s3cret")
    sandbox = backend.start(local(), backend.place(local()), "session")
    yield sandbox
    sandbox.close(wait=True)


@pytest.fixture
def files(tmp_path):
    return FolderStore(tmp_path)


def test_without_the_flag_it_starts_nothing(backend):
    unflagged = LocalBackend(owner())

    with pytest.raises(SandboxUnavailable, match="--allow-local"):
        unflagged.image(local())
    with pytest.raises(SandboxUnavailable, match="--allow-local"):
        unflagged.start(local(), backend.place(local()), "session")


def test_code_sees_nothing_of_the_runners_environment(sandbox, files):
    seen = sandbox.run(shell("env"), files).output

    assert b"s3cret" not in seen
    assert b"LANG=C.UTF-8" in seen


def test_it_empties_only_folders_of_its_own(sandbox, files):
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as in_tmp,
        tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory,
    ):
        code = 'touch ~/a "$TMPDIR/b"; printf "%s\\n" ~ "$TMPDIR" "$PWD"'
        outcome = sandbox.run(shell(code), files)
        [folder] = {Path(line).parent for line in outcome.output.decode().splitlines()}
        left = sandbox.run(shell('ls ~ "$TMPDIR" | grep -cx "[ab]"'), files).output
        sandbox.close(wait=True)

        assert (Path(in_tmp).exists(), Path(in_memory).exists()) == (True, True)
    assert folder.name.startswith("mayrun.test-")
    assert (left, folder.exists()) == (b"0\n", False)
    assert "Dropped" in outcome.notices[0]


def test_a_timeout_ends_the_runs_processes_and_no_others(sandbox, files):
    same_user = {"user": "nobody"} if IS_ROOT else {}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **same_user) as bystander:
        code = "sleep 30 & echo $!; setsid sleep 30 & echo $!; wait"
        outcome = sandbox.run(shell(code, timeout=1), files)

        assert bystander.poll() is None
    assert outcome.ending is Ending.TIMED_OUT
    assert [is_alive(pid) for pid in outcome.output.split()] == [False, False]
    assert sandbox.usable


def test_a_file_stops_growing_at_its_limit(backend, files):
    small = Profile(backend="local", local=LOCAL_SETTINGS, limits={"file_mib": 1})
    sandbox = backend.start(small, backend.place(small), "session")

    outcome = sandbox.run(shell("head -c 3M /dev/zero > big; wc -c < big"), files)

    assert (int(outcome.output.split()[-1]), outcome.manifest) == (2**20 + 1, None)
    assert "over the limit of 1 MiB" in outcome.notices[0]


def test_when_the_runner_goes_the_code_and_its_folder_go_too(sandbox, files):
    printed = []
    job = shell("echo $$ $PWD; exec sleep 30")
    running = threading.Thread(
        target=sandbox.run, args=(job, files), kwargs={"on_output": printed.append}
    )
    running.start()
    wait_until(lambda: printed)
    pid, workspace = printed[0].decode().split()

    sandbox.close(wait=True)
    running.join()

    assert (is_alive(pid), Path(workspace).parent.exists()) == (False, False)


@pytest.mark.parametrize(("mode", "holds"), [(0o700, True), (0o755, False)])
def test_the_self_test_finds_whether_a_separate_user_can_open_the_data(mode, holds):
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(mode)
        backend = LocalBackend(owner(allows_local=True, data_folder=Path(name)))
        probes = backend.self_test(local(), backend.place(local()))

    expected = {"files": True, "environment": True, "no-new-privileges": True}
    # Only root can have a separate user.
    assert {p.wall: p.holds for p in probes} == expected | (
        {"console-data": holds} if IS_ROOT else {}
    )


def test_only_a_separate_user_keeps_the_record_safe():
    def unkept(user):
        return set(Profile(backend="local", local={"user": user}).description.unkept)

    assert unkept("worker") == {"contained", "bound"}
    assert unkept(None) == unkept("root") == {"contained", "bound", "recorded"}


@pytest.mark.parametrize(
    ("runner", "settings", "complaint"),
    [
        (0, {"user": None}, "would run as root"),
        (0, {"user": "no-such-user"}, "has no user no-such-user"),
        (1000, {"user": "nobody"}, "start the runner as root"),
        (os.geteuid(), {"python": "/no/such/python3"}, "did not start: No such file"),
        (os.geteuid(), {"python": "/bin/false"}, "The supervisor did not start"),
    ],
)
def test_a_set_up_that_cannot_work_names_the_cause(
    backend, monkeypatch, runner, settings, complaint
):
    monkeypatch.setattr(os, "geteuid", lambda: runner)

    with pytest.raises(SandboxUnavailable, match=complaint):
        backend.image(local(**settings))


def test_a_session_is_not_moved_to_another_python(backend):
    with pytest.raises(ImageMissing):
        backend.image(local().model_copy(update={"image": "local:/opt/python3"}))


def test_a_sweep_takes_only_this_consoles_orphans(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ours = f"mayrun.{backend.owner.console_id}"
    kept = {f"{ours}.live.a", f"{ours}-doctor.dead.b", "mayrun.other.dead.c"}
    for name in (*kept, f"{ours}.dead.d"):
        (tmp_path / name / "workspace").mkdir(parents=True)

    assert backend.sweep(["live"]) == 1
    assert {folder.name for folder in tmp_path.iterdir()} == kept
