import threading
import uuid

import pytest

from approvals import apart
from approvals.actions import deadlines, decisions, policies
from approvals.apart import calls, judging, lanes, processes, translating
from approvals.apart.translating import translated
from approvals.apart.worker import Limits
from approvals.errors import TooLarge
from approvals.files import trees
from approvals.policy.findings import Surroundings, Workspace
from approvals.policy.rules import PRESETS, parse_policy
from approvals.workers.schedule import Job as RepeatedJob
from approvals.workers.schedule import _Repeating
from sandbox.blocks import Block, Language
from sandbox.jobs import Job
from sandbox.magics import all_as_python
from sandbox.manifest import Entry, Manifest, Owner
from tests.rig import chores
from tests.rig.cast import fresh

STANDARD = parse_policy(PRESETS["standard"])
FILES = {"helper.py": b"import socket\nsocket.socket()\n", "data/in.csv": b"1", "gone.py": None}


def read(entry):
    if FILES[entry.path] is None:
        raise FileNotFoundError
    return FILES[entry.path]


def judged(code, workspace):
    blocks = [Block(Language.PYTHON, code)]
    return judging.judge(1, uuid.UUID(int=1), STANDARD, blocks, workspace, None, Surroundings())


@pytest.mark.parametrize(
    "code", ["print(1)", "import helper", "import gone", "import os\nos.remove('data/in.csv')", "("]
)
def test_a_worker_judges_as_the_policy_does(code):
    entries = (Entry(path, size=1, sha256="a" * 64, owner=Owner.USER) for path in FILES)
    workspace = Workspace.of(Manifest.of(entries), read)

    assert judged(code, workspace) == STANDARD.judge([Block(Language.PYTHON, code)], workspace)


def test_a_worker_fetches_only_the_folders_that_changed(monkeypatch):
    before = Manifest.of(Entry(f"{n}/a.txt", sha256=f"{n:064}") for n in range(20))
    after = Manifest.of([*before.files, Entry("7/b.txt", sha256="b" * 64)])
    fetched, nodes_in = [], trees.nodes_in
    # A worker that was slow, as on a busy machine, would be replaced by one that has nothing.
    monkeypatch.setattr(calls.threads, "PATIENCE", 60)
    judged("print(1)", Workspace.of(before, read))
    monkeypatch.setattr(
        trees, "nodes_in", lambda m, asked: fetched.extend(asked) or nodes_in(m, asked)
    )

    judged("print(1)", Workspace.of(after, read))

    assert 1 <= len(fetched) <= 2


def test_code_past_a_workers_limit_is_refused_even_where_all_is_allowed(cast, monkeypatch):
    policies.adopt(cast.team, PRESETS["allow-all"], cast.ada)
    monkeypatch.setattr(calls, "LIMITS", Limits(cpu_seconds=0.01))

    request = cast.submit("print(1)\n" * 50_000)

    assert (request.status, request.verdict) == ("refused", None)
    assert "smaller parts" in request.close_reason


def test_an_edit_past_a_workers_limit_is_not_saved(cast, monkeypatch):
    request = cast.submit()
    monkeypatch.setattr(calls, "LIMITS", Limits(cpu_seconds=0.01))

    with pytest.raises(TooLarge):
        decisions.edit_and_approve(request, cast.rita, request.verdict.digest, ["1\n" * 90_000])
    assert (fresh(request).status, request.revisions.count()) == ("pending", 1)


def test_a_request_that_gets_no_worker_in_time_is_judged_later(cast, monkeypatch):
    code = "#" * 300_000
    lane = lanes.lane_for(len(code))
    monkeypatch.setattr(lanes, "WAIT_SECONDS", 0)
    lane.enter(cast.other_team.id)
    try:
        request = cast.submit(code)
    finally:
        lane.leave(cast.other_team.id)
    assert request.status == "held"

    deadlines.enforce()

    assert fresh(request).status == "approved"


def test_a_background_job_goes_on_while_a_round_of_it_waits_for_a_worker():
    rounds, went_on = [], threading.Event()

    def step():
        rounds.append(None)
        if len(rounds) > 1:
            went_on.set()
        else:
            hold = apart.Callback(lambda: went_on.wait(60))
            apart.call(1, chores.process_after, hold, size=1_000_000)

    job = _Repeating(RepeatedJob(step, 600))
    try:
        assert went_on.wait(30)
    finally:
        job.stop()


SHORT_CELL = "name = 'a'\n!ls {name}"
LONG_CELL = "#" * translating.QUICK_LENGTH + "\n" + SHORT_CELL


@pytest.mark.parametrize("code", ["print(1)", SHORT_CELL, LONG_CELL], ids=len)
def test_a_job_is_given_the_translation_that_the_policy_read(code):
    job = Job((Block(Language.PYTHON, code), Block(Language.SHELL, "! true")), Manifest(), 60)

    assert translated(1, job, threading.Event()).translation == all_as_python(job.blocks)


@pytest.fixture
def no_worker(monkeypatch):
    def refuse(module):
        raise apart.Busy("No worker.")

    monkeypatch.setattr(processes, "take", refuse)
    monkeypatch.setattr(translating, "RETRY_SECONDS", 0)


@pytest.mark.parametrize("code", [SHORT_CELL, LONG_CELL], ids=len)
def test_a_job_is_translated_though_no_worker_is_free(no_worker, code):
    job = Job((Block(Language.PYTHON, code),), Manifest(), 60)

    assert translated(1, job, threading.Event()).translation == all_as_python(job.blocks)


def test_a_job_that_waits_for_a_worker_can_be_stopped(no_worker):
    job, stop = Job((Block(Language.PYTHON, LONG_CELL),), Manifest(), 60), threading.Event()
    stop.set()

    assert translated(1, job, stop) is None
