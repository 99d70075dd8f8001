import uuid
from contextlib import closing
from dataclasses import dataclass

import pytest

from sandbox.backends.base import Owner
from sandbox.backends.docker.backend import DockerBackend
from sandbox.engine import connect
from sandbox.manifest import Manifest
from sandbox.profiles import DEFAULT_IMAGE, Limits, Profile
from tests.sandbox.driver import Session
from tests.sandbox.gvisor import engine_with_runsc
from tests.sandbox.store import FolderStore


@dataclass(frozen=True)
class Platform:
    runtime: str | None
    host: str | None


@pytest.fixture(scope="session")
def runsc_host():
    with engine_with_runsc() as host:
        yield host


@pytest.fixture(scope="module")
def platform(request):
    """The engine's default runtime, unless a module asks for `on_both_runtimes`."""
    if getattr(request, "param", None) == "runsc":
        return Platform("runsc", request.getfixturevalue("runsc_host"))
    return Platform(None, None)


@pytest.fixture(scope="module")
def engine(platform):
    with closing(connect(platform.host)) as client:
        yield client


@pytest.fixture(scope="module")
def sandbox_backend(platform):
    backend = DockerBackend(Owner(f"test-{uuid.uuid4().hex}", "runner"), host=platform.host)
    yield backend
    backend.owner.background.wait(at_most=0)
    backend.sweep(live_runners=())


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "store")


@pytest.fixture
def open_session(sandbox_backend, platform, store):
    sessions = []

    def open_session(image=DEFAULT_IMAGE, **limits):
        profile = Profile(image=image, runtime=platform.runtime, limits=Limits(**limits))
        # Under gVisor only a warm sandbox has fork servers.
        sessions.append(Session(sandbox_backend, profile, store, warm=platform.runtime == "runsc"))
        return sessions[-1]

    yield open_session
    for session in sessions:
        session.close()


@pytest.fixture(scope="module")
def shared_session(sandbox_backend, platform):
    profile = Profile(runtime=platform.runtime)
    with closing(Session(sandbox_backend, profile, None, warm=True)) as session:
        yield session


@pytest.fixture
def box(shared_session, store):
    """An empty workspace under the default profile. Tests share the container, to save time."""
    shared_session.manifest, shared_session.store = Manifest(), store
    return shared_session


@pytest.fixture(scope="module")
def new_tag(engine):
    tags = []

    def new_tag():
        tags.append(f"mayrun-test-{uuid.uuid4().hex[:12]}:latest")
        return tags[-1]

    yield new_tag
    for tag in reversed(tags):
        if engine.images.list(tag):
            engine.images.remove(tag, force=True)
