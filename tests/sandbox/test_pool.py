"""The runner's pool, on the real engine."""

import uuid
from contextlib import closing

import pytest

from approvals.digests import Binding
from approvals.workers.runner.pool import Kind, Pool
from sandbox.backends.base import Backends, Owner
from sandbox.manifest import Manifest
from sandbox.profiles import Limits, Profile

# Too small for the libraries, which would only cost time here.
SMALL = Profile(limits=Limits(memory_mib=128))
OTHER = Profile(limits=Limits(memory_mib=129))


class Rig:
    def __init__(self, engine):
        self._engine, self._console = engine, f"test-{uuid.uuid4().hex}"
        backends = Backends(Owner(self._console, "runner"))
        self.image_id = backends.of(SMALL).image(SMALL).id
        self.pool = Pool(backends, capacity=2, warm=2)

    def use(self, profile, *, keep):
        """Return the containers that existed while the sandbox was out."""
        binding = Binding(uuid.uuid4(), (), self.image_id, profile, 5, Manifest(), "")
        sandbox = self.pool.take(binding)
        existing = self.containers()
        self.pool.give_back(binding, sandbox, keep=keep)
        return existing

    def warm_up(self, *tested):
        for _ in range(3):
            self.pool.keep_warm([Kind(profile, self.image_id) for profile in tested])

    def containers(self, name="mayrun"):
        filters = {"label": f"mayrun.console={self._console}", "name": name}
        return {each["Id"] for each in self._engine.api.containers(all=True, filters=filters)}


@pytest.fixture
def rig(engine):
    rig = Rig(engine)
    with closing(rig.pool):
        yield rig
    assert rig.containers() == set()


def test_only_what_was_asked_for_and_self_tested_is_kept_warm(rig):
    rig.warm_up(SMALL)
    assert rig.pool.size == 0

    rig.use(SMALL, keep=False)
    rig.warm_up(OTHER)
    assert rig.pool.size == 0

    rig.warm_up(SMALL, OTHER)
    (warm,) = rig.containers("-warm-")
    assert warm in rig.use(SMALL, keep=False)
    assert rig.pool.size == 0


def test_a_warm_sandbox_counts_within_the_cap_and_gives_way_first(rig):
    rig.use(SMALL, keep=False)
    rig.use(SMALL, keep=True)
    rig.warm_up(SMALL)
    (warm,) = rig.containers("-warm-")
    (kept,) = rig.containers() - {warm}

    existing = rig.use(OTHER, keep=True)

    assert (len(existing), kept in existing, warm in existing) == (2, True, False)
