"""What the backend does when Azure refuses, throttles or fails."""

import base64
import os
import re
import socket
import time

import pytest
from flask import request

from sandbox.backends.azure import api, relay, stream
from sandbox.backends.azure.backend import AzureBackend
from sandbox.jobs import Ending, ImageMissing, SandboxUnavailable
from sandbox.profiles import Profile
from tests.backends.azure.stand_in import Fault
from tests.backends.containerless import owner, shell
from tests.sandbox.store import FolderStore

pytestmark = pytest.mark.slow


def profile_for(pool, **more):
    settings = {"pool": pool.pool, "egress_off_attested_by": "Ada"} | more
    return Profile(backend="azure", azure=settings, limits={"max_timeout": 220})


@pytest.fixture
def backend(pool, monkeypatch):
    monkeypatch.setattr(stream, "PAUSES", (0, 0))
    backend = AzureBackend(owner())
    yield backend
    backend.owner.background.wait(at_most=0)


@pytest.fixture
def start(backend, pool):
    return lambda: backend.start(profile_for(pool), f"azure:{pool.pool}", "session")


@pytest.fixture
def files(tmp_path):
    return FolderStore(tmp_path / "files")


@pytest.fixture
def counted(tmp_path):
    """A job, and how often it has run."""
    tally = tmp_path / "tally"
    tally.touch()
    return shell(f"echo x >> {tally}; echo done"), lambda: tally.read_text().count("x")


def holds_a_run(cell):
    sent = re.search(r"exchange\(\d+, '(.*?)'", cell)
    return bool(sent) and b'"steps"' in base64.b64decode(sent[1])


def carries_the_run():
    return request.endpoint == "POST executions" and holds_a_run(request.json["code"])


def test_each_session_has_a_long_identifier_of_its_own_and_is_ended(start, pool):
    sandboxes = [start(), start()]
    assert [bool(re.fullmatch("mayrun-[0-9a-f]{64}", key)) for key in pool.sessions] == [True] * 2

    for sandbox in sandboxes:
        sandbox.close(wait=True)

    assert pool.sessions == {}


def test_files_and_output_larger_than_one_call_pass_whole(start, files, pool):
    contents = os.urandom(relay.PIECE_BYTES + 100_000)
    sandbox = start()
    # Now, since a sandbox is retired if the machine's shared memory changes during its run.
    [session] = pool.sessions.values()

    outcome = sandbox.run(shell("cat a a > b; seq 100000", files.entry("a", contents)), files)

    assert outcome.output.split() == [b"%d" % n for n in range(1, 100_001)]
    assert (files.folder / outcome.manifest.files[1].sha256).read_bytes() == contents * 2
    assert len(list(session.files.iterdir())) <= 1


@pytest.mark.parametrize(
    ("after_the_work", "ending", "times"), [(True, Ending.FINISHED, 1), (False, Ending.UNKNOWN, 0)]
)
def test_a_run_is_never_sent_again_after_an_error(
    start, files, pool, counted, after_the_work, ending, times
):
    job, times_run = counted
    pool.faults.append(Fault(502, carries_the_run, after_the_work=after_the_work))

    outcome = start().run(job, files)

    assert (outcome.ending, times_run()) == (ending, times)
    assert outcome.output == b"done\n" * times
    assert sum(map(holds_a_run, pool.cells)) == 1


def test_throttling_is_waited_out_and_the_code_still_runs_once(start, files, pool, counted):
    job, times_run = counted
    sandbox, moments = start(), []

    def is_the_run():
        return carries_the_run() and not moments.append(time.monotonic())

    # Even if Azure had acted on the call that it claims to have turned away.
    pool.faults.append(Fault(429, is_the_run, after_the_work=True, headers={"Retry-After": "1"}))
    outcome = sandbox.run(job, files)

    assert (outcome.output, times_run()) == (b"done\n", 1)
    assert time.monotonic() - moments[0] >= 1


def test_a_passing_fault_in_a_poll_or_a_transfer_loses_nothing(start, files, pool):
    sandbox = start()
    pool.faults += [
        Fault(503, lambda: request.endpoint == "POST files"),
        Fault(500, lambda: request.method == "GET"),
        Fault(504, lambda: b", '', '', True)" in request.data, after_the_work=True),
    ]

    outcome = sandbox.run(shell("sleep 0.5; cat a", files.entry("a", b"x" * 9000)), files)

    assert outcome.output == b"x" * 9000
    assert [fault.times for fault in pool.faults] == [0, 0, 0]


def test_an_outage_during_a_run_leaves_it_unknown_and_ends_the_session(start, files, pool):
    def fail_from_now_on(_):
        pool.faults.append(Fault(503, lambda: request.method == "POST", times=99))

    outcome = start().run(shell("echo begun; sleep 30"), files, on_output=fail_from_now_on)

    assert (outcome.ending, outcome.output, pool.sessions) == (Ending.UNKNOWN, b"begun\n", {})
    assert outcome.notices[-1] == "Azure answered 503. Injected: A fault in session …."


def test_a_session_that_azure_ended_runs_nothing(start, files, pool, counted):
    job, times_run = counted
    sandbox = start()
    pool.end_sessions()

    outcome = sandbox.run(job, files)

    assert (outcome.ending, times_run(), sandbox.usable) == (Ending.UNKNOWN, 0, False)
    assert "It was reset." in outcome.notices[-1]


def test_a_session_near_its_cooldown_is_not_used_again(start, monkeypatch):
    sandbox = start()
    assert sandbox.usable

    monkeypatch.setattr(stream, "IDLE_SECONDS", 0)

    assert not sandbox.usable


def test_a_token_is_kept_and_a_revoked_one_is_replaced(start, files, pool):
    sandbox = start()
    assert len(pool.tokens) == 1
    pool.tokens.clear()

    assert sandbox.run(shell("echo on"), files).output == b"on\n"
    assert len(pool.tokens) == 1


def test_a_token_is_renewed_before_it_expires(start, files, pool, monkeypatch):
    sandbox, now = start(), time.time
    monkeypatch.setattr(time, "time", lambda: now() + pool.token_seconds - 60)

    assert sandbox.run(shell("echo on"), files).output == b"on\n"
    assert len(pool.tokens) == 2


def test_a_token_follows_no_redirect(start, pool):
    pool.faults.append(Fault(307, headers={"Location": f"{pool.origin}/elsewhere"}))

    with pytest.raises(SandboxUnavailable, match="Azure answered 307"):
        start()

    assert "/elsewhere" not in pool.paths


def test_a_token_goes_to_no_server_that_cannot_prove_its_name(pool, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setattr(stream, "PAUSES", ())

    with pytest.raises(SandboxUnavailable, match="CERTIFICATE_VERIFY_FAILED"):
        AzureBackend(owner()).image(profile_for(pool))

    assert pool.identifiers == set()


@pytest.mark.parametrize(
    ("status", "advice"),
    [(401, "tenant"), (403, "Session Executor"), (404, "free"), (413, "413"), (500, "500")],
)
def test_a_refusal_names_the_next_step(start, pool, status, advice):
    pool.faults.append(Fault(status, times=99))

    with pytest.raises(SandboxUnavailable, match=advice):
        start()


def test_an_execution_that_azure_fails_gives_its_cause(start, pool):
    pool.breakdown = "The kernel did not start."

    with pytest.raises(SandboxUnavailable, match="The kernel did not start"):
        start()


def test_a_full_pool_is_not_asked_again_at_once(backend, pool, monkeypatch):
    monkeypatch.setattr(api, "THROTTLED_SECONDS", 0.5)
    pool.most_sessions = 0

    for _ in range(3):
        with pytest.raises(SandboxUnavailable, match="The pool is full or throttled"):
            backend.image(profile_for(pool))

    assert len(pool.cells) == 2


def test_a_wrong_secret_is_named_and_not_shown(start, monkeypatch):
    monkeypatch.setenv("AZURE_CLIENT_SECRET", "mistyped")

    with pytest.raises(SandboxUnavailable, match="environment credential gave no token") as raised:
        start()

    assert "mistyped" not in str(raised.value)


def test_a_session_is_not_moved_to_another_pool(backend, pool):
    with pytest.raises(ImageMissing):
        backend.image(profile_for(pool).model_copy(update={"image": f"azure:{pool.pool}-old"}))


def test_the_self_test_finds_egress_that_is_on_and_a_session_that_stays(backend, pool):
    def failed_walls(port):
        profile = profile_for(pool, egress_probe=f"127.0.0.1:{port}")
        probes = backend.self_test(profile, backend.place(profile))
        return [probe.wall for probe in probes if not probe.holds]

    with socket.socket() as target:
        target.bind(("127.0.0.1", 0))
        assert failed_walls(target.getsockname()[1]) == []
        target.listen()
        pool.faults.append(Fault(403, lambda: request.method == "DELETE"))
        assert failed_walls(target.getsockname()[1]) == ["session-end", "network"]
