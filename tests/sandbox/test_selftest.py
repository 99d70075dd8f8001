import pytest

from sandbox.backends.docker import backend as docker_backend
from sandbox.backends.docker import volumes
from sandbox.profiles import Profile
from sandbox.selftest import WALLS
from tests.sandbox.gvisor import on_both_runtimes

pytestmark = on_both_runtimes


@pytest.fixture
def broken_walls(sandbox_backend, platform, monkeypatch):
    """The walls that the self-test finds missing, on an engine that gets these settings instead."""

    def broken_walls(**instead):
        walls = docker_backend.walls
        monkeypatch.setattr(docker_backend, "walls", lambda *args: walls(*args) | instead)
        profile = Profile(runtime=platform.runtime)
        probes = sandbox_backend.self_test(profile, sandbox_backend.image(profile).id)
        assert tuple(probe.wall for probe in probes) == (*WALLS[:-1], "datasets", WALLS[-1])
        assert not [probe for probe in probes if probe.detail.startswith("The probe")]
        return {probe.wall for probe in probes if not probe.holds}

    return broken_walls


def test_every_wall_holds(broken_walls):
    assert broken_walls() == set()


@pytest.mark.slow
def test_a_sweep_that_takes_the_unused_volume_fails_no_wall(broken_walls, monkeypatch):
    blank = volumes.Volumes.blank

    def swept_at_once(self, name):
        mounts = blank(self, name)
        self.remove(mounts.volumes[name])
        return mounts

    monkeypatch.setattr(volumes.Volumes, "blank", swept_at_once)

    assert broken_walls() == set()


def test_an_engine_that_ignores_limits_is_found_out(broken_walls, platform):
    found = broken_walls(
        mem_limit=None,
        memswap_limit=None,
        pids_limit=None,
        cpu_quota=None,
        shm_size=None,
        ulimits=[{"name": "nofile", "soft": 4096, "hard": 4096}],
    )

    # Under gVisor a quota shows only as pauses, and a busy machine causes those too.
    maybe = {"cpu"} if platform.runtime == "runsc" else set()
    assert found | maybe == {"memory", "processes", "cpu", "disk", "open-files"}


def test_a_missing_process_cap_does_not_hide_behind_the_memory_cap(broken_walls):
    assert broken_walls(pids_limit=None) == {"processes"}


@pytest.mark.slow
def test_a_dataset_that_is_mounted_writable_is_found_out(broken_walls, monkeypatch):
    mount = volumes.Mount
    monkeypatch.setattr(volumes, "Mount", lambda *names, labels, **_: mount(*names, labels=labels))

    assert broken_walls() == {"datasets"}


def test_privileges_are_found_out(broken_walls, platform):
    found = broken_walls(
        user="0:0", cap_drop=[], security_opt=["seccomp=unconfined"], read_only=False, init=True
    )

    gvisor_keeps = {"no-new-privileges", "system-calls", "supervisor"}
    # The engine mounts its init program from the host.
    expected = {"user", "capabilities", "read-only-root", "host-mounts"}
    assert found == (expected if platform.runtime == "runsc" else expected | gvisor_keeps)


def test_a_way_to_the_host_is_found_out(broken_walls, platform, tmp_path):
    openings = {"volumes": [f"{tmp_path}:/mnt:ro"]}
    if platform.runtime != "runsc":
        openings["network_mode"] = "bridge"

    found = broken_walls(**openings)

    assert found == ({"host-mounts"} if platform.runtime == "runsc" else {"host-mounts", "network"})
