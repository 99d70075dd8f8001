"""A sandbox whose memory is full of files can hang. Its run must end all the same."""

import itertools
import time

import pytest

from sandbox import container
from sandbox.container import Sandbox
from sandbox.jobs import Ending, Job
from sandbox.manifest import Entry, Manifest
from sandbox.profiles import MIB, Limits
from sandbox.supervisor.frames import Tag, message
from tests.sandbox.driver import python, told
from tests.sandbox.test_protocol import FINISHED, READY, ScriptedStream

STORED_EARLIER = Limits(memory_mib=32, workspace_mib=2048)
KILLED = message(Tag.ENDED, **FINISHED | {"exit_code": 137, "oom_killed": True})


def run_until_it_hangs(said, manifest, store):
    give_up_at = time.monotonic() + 10
    silence = itertools.takewhile(lambda _: time.monotonic() < give_up_at, itertools.repeat(None))
    sandbox = Sandbox(ScriptedStream(itertools.chain([READY, *said], silence)), STORED_EARLIER)
    outcome = sandbox.run(Job((python("pass"),), manifest, 60), store)
    assert time.monotonic() < give_up_at
    return outcome


def test_inputs_that_cannot_fit_in_memory_are_refused_at_once(store):
    manifest = Manifest.of([Entry("big.csv", size=40 * MIB, sha256="0" * 64)])

    outcome = run_until_it_hangs([], manifest, store)

    assert "do not fit in the sandbox's memory, 32 MiB" in told(outcome)
    assert (outcome.exit_code, outcome.manifest) == (1, manifest)


@pytest.mark.parametrize(
    ("said", "ending"),
    [([], Ending.UNKNOWN), ([message(Tag.STARTED), KILLED], Ending.OUT_OF_MEMORY)],
    ids=["as the files go in", "as they are listed"],
)
def test_a_hang_does_not_last_as_long_as_the_files_may_take(said, ending, store, monkeypatch):
    monkeypatch.setattr(container, "SILENCE_SECONDS", 0.1, raising=False)

    outcome = run_until_it_hangs(said, Manifest(), store)

    assert (outcome.ending, outcome.manifest) == (ending, None)
