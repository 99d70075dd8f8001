"""Azure that hangs, played by a session that is never called over a network."""

import base64
import json
import threading
import uuid
from types import SimpleNamespace

from approvals.digests import Binding
from approvals.workers.runner.pool import Pool
from sandbox import container
from sandbox.backends.azure.backend import AzureBackend
from sandbox.backends.azure.stream import SessionStream
from sandbox.backends.base import Backends
from sandbox.blocks import Block, Language
from sandbox.jobs import Ending, Job
from sandbox.manifest import Manifest
from sandbox.profiles import Profile
from sandbox.supervisor.frames import Tag, message
from tests.backends.containerless import owner

AZURE = Profile().model_copy(update={"backend": "azure"})  # it names no pool


def test_silence_from_azure_is_not_the_codes_timeout(monkeypatch):
    said = [b"", message(Tag.READY, packages=[]), message(Tag.STARTED)]

    def deliver(*_):
        return json.dumps({"inline": base64.b64encode(said.pop(0) if said else b"").decode()})

    backend = AzureBackend(owner())
    stream = SessionStream(SimpleNamespace(execute=str, end=list), backend.owner.background)
    monkeypatch.setattr(backend, "_stream", lambda *_: stream)
    monkeypatch.setattr(stream, "_deliver", deliver)
    monkeypatch.setattr(container, "GRACE_SECONDS", -1)
    job = Job((Block(Language.PYTHON, "pass"),), Manifest(), 1)

    outcome = backend.start(AZURE, "", "session").run(job, None)

    assert outcome.ending is Ending.UNKNOWN
    assert "during the run" in outcome.notices[0]


def test_hanging_removals_hold_up_shutdown_but_no_start_on_docker(monkeypatch):
    backends, released, started = Backends(owner()), threading.Event(), threading.Event()
    pool, docker = Pool(backends, capacity=2, warm=0), backends.of(Profile())

    def start(*_):
        docker.owner.background.wait(at_most=0)
        started.set()

    monkeypatch.setattr(docker, "start", start)
    removals = [backends.of(AZURE).owner.background.start(released.wait) for _ in range(6)]
    binding = Binding(uuid.uuid4(), (), "image", Profile(), 5, Manifest(), "")
    try:
        threading.Thread(target=pool.take, args=[binding]).start()
        assert started.wait(30)
    finally:
        threading.Timer(0.05, released.set).start()

    pool.close()

    assert all(removal.is_set() for removal in removals)
