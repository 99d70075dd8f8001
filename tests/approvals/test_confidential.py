"""Sessions whose every result waits for a person."""

import hashlib
import json
from dataclasses import replace

import pytest

from approvals.actions import (
    answering,
    erasure,
    executions,
    releases,
    sessions,
    submissions,
    uploads,
    usage,
    workspaces,
)
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.errors import Conflict, Invalid
from approvals.files.archives import Upload
from approvals.models import Answer, Event, HeldResult, Session
from approvals.models.tokens import ChargedFile
from approvals.queries.instructions import instructions_for
from mayrun_verify import NotProven
from mayrun_verify.answers import check_answer
from mayrun_verify.receipt import by_request
from mayrun_verify.summary import places_of, summary
from sandbox.jobs import Ending, Outcome
from sandbox.manifest import Entry, Kind, Manifest
from tests.rig.agent import Agent
from tests.rig.cast import fresh, key
from tests.rig.evidence import checked, receipt_of, unguarded

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse")

STAFF = b"name,salary,joined\nAsha Rao,91000.5,2021-03-04\nTom Ode,48000,2019-11-30\n"
PRINTED = b"mean 69500\nAsha 91000.5\nTom 48000\ndone\n"


@pytest.fixture
def cast(cast):
    cast.with_inputs({"staff.csv": STAFF}, confidential=["staff.csv"])
    yield cast
    verify()
    checked(receipt_of(cast.session))


def run(cast, files=None, **outcome):
    request = cast.running("print(1)")
    manifest = cast.changed(request.verdict.workspace.manifest, files or {})
    usual = Outcome(Ending.FINISHED, 0, PRINTED, manifest)
    executions.finish(request.id, replace(usual, **outcome))
    return fresh(request)


def reachable(cast, request):
    """All that any route gives the agent, but for what changes with the time."""
    agent, session = Agent(cast), f"/sessions/{cast.session.id}"
    run = request.execution
    hashes = [run.output_sha256, *(e.sha256 for e in run.workspace.manifest.files)]
    versions = range(run.workspace_id + 3)
    paths = [
        f"/requests/{request.id}",
        f"/requests/{request.id}/files",
        *(f"{session}/files/{each}" for each in hashes),
        *(f"{session}/workspace?since={each}" for each in ("", *versions)),
        *(f"{session}/workspace/files?until={each}" for each in ("", *versions)),
    ]
    return b"".join(b"".join(agent.call("GET", path)) for path in paths).decode(errors="replace")


def test_nothing_leaves_until_release_and_what_is_struck_never_does(cast):
    request = run(cast, {"Asha/91000.txt": b"Rao", "total.txt": b"139000"}, exit_code=7)

    held = reachable(cast, request)
    assert not any(each in held for each in ("69500", "Asha", "total.txt", '"exit_code": 7'))

    released = reachable(cast, cast.release(request, lines=[1, 2], files=[0]))
    assert all(each in released for each in ("69500", "139000", '"exit_code": 7'))
    assert not any(each in released for each in ("Asha", "Tom", "Rao", "91000"))
    assert fresh(request).answer.output == "mean 69500\n[struck by a reviewer]\ndone\n"
    assert cast.workspace() == {"staff.csv": STAFF, "total.txt": b"139000"}


@pytest.mark.parametrize("end", ["discard", "withdraw"])
def test_a_result_that_is_not_released_tells_the_agent_nothing(cast, end):
    request = run(cast, {".Asha": b"1", "staff.csv": None}, exit_code=7, notices=("Tom",))

    cast.discard(request) if end == "discard" else submissions.withdraw(request)

    told = reachable(cast, fresh(request))
    assert "you get nothing of its result" in told
    assert not any(each in told for each in ("69500", "Asha", "Tom", '"exit_code": 7'))


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        ({"ending": Ending.TIMED_OUT, "exit_code": None}, "timed_out"),
        ({"ending": Ending.UNKNOWN, "exit_code": None, "manifest": None}, "unknown"),
        ({"manifest": None}, "discarded"),
        ({"output": b""}, "finished"),
    ],
)
def test_every_ending_waits_and_looks_the_same(cast, outcome, status):
    request = run(cast, **outcome)

    held = Agent(cast).call("GET", f"/requests/{request.id}").json()
    assert (held["status"], held["exit_code"], held["output"]) == ("awaiting_release", None, "")
    assert held["message"] == "The code ran. Its result waits for a person."
    request = cast.release(request)
    assert request.status == status
    assert ("69500" in request.answer.output) == ("output" not in outcome)


def test_neither_a_folder_nor_a_time_carries_what_the_page_did_not_show(cast):
    before = cast.session.workspace.manifest.entries
    stamped = replace(cast.files({"a.txt": b"1"}).files[0], modified=91000)
    folders = [Entry("empty/Asha", Kind.FOLDER), Entry("out", Kind.FOLDER)]
    request = run(cast, manifest=Manifest.of([*before, stamped, *folders]))

    assert [c.entry.path for c in request.execution.strikable] == ["a.txt", "empty/Asha", "out"]
    cast.release(request, files=[1])

    kept = {e.path: e.modified for e in fresh(cast.session).workspace.manifest.entries}
    assert list(kept) == ["a.txt", "out", "staff.csv"]
    assert kept["a.txt"] != 91000


def test_striking_one_end_of_a_move_strikes_both(cast):
    request = run(cast, {"staff.csv": None, "Asha.csv": STAFF})

    cast.release(request, files=[1])

    assert cast.workspace() == {"staff.csv": STAFF}


def test_a_file_that_became_a_folder_is_struck_whole_or_not_at_all(cast):
    request = run(cast, {"staff.csv": None, "staff.csv/a": b"1"})

    with pytest.raises(Conflict, match="both changes or neither"):
        cast.release(request, files=[0])
    with pytest.raises(Invalid):
        cast.release(request, lines=[4])

    assert not fresh(request).release_decisions.exists()


def test_with_two_reviewers_what_either_struck_stays_behind(cast):
    cast.use_policy("approvals_needed = 2")
    request = run(cast)

    assert cast.release(request, lines=[1]).status == "awaiting_release"
    answer = cast.release(request, cast.raj, lines=[3]).answer

    assert [each in answer.output for each in ("mean", "Asha", "Tom", "done")] == [1, 0, 1, 0]


def test_undo_takes_back_what_was_released_and_gives_back_the_upload(cast):
    cast.release(run(cast, {"struck.txt": b"1"}), files=[0])
    cast.release(run(cast, {"b.txt": b"2", "staff.csv": b"x"}), files=[0])
    changed = fresh(cast.session).workspace_id
    assert "Asha Rao" not in reachable(cast, cast.session.requests.latest("submitted_at"))

    workspaces.undo_last(fresh(cast.session), key())

    files = f"/sessions/{cast.session.id}/workspace/files?since={changed}"
    assert STAFF in b"".join(Agent(cast).call("GET", files))
    with pytest.raises(Conflict, match="nothing to undo"):
        workspaces.undo_last(fresh(cast.session), key())


def test_the_model_gets_columns_and_types_once_and_no_cell(cast):
    outline = "'name' (text), 'salary' (number), 'joined' (date)"
    first, second = (cast.release(run(cast)).answer.message for _ in range(2))

    assert outline in instructions_for(fresh(cast.session))
    assert (outline in first, second) == (True, "")
    assert "Asha" not in first
    assert outline in Event.objects.get(kind="session.outlined").content["outlines"]["staff.csv"]


@pytest.mark.parametrize("glob", ["HR", "hr/", "./hr/*.csv", "Staff.CSV", "**/*.csv"])
def test_the_policy_marks_an_upload_whatever_the_agent_says(cast, glob):
    cast.use_policy(f"confidential = ['{glob}']")
    cast.with_inputs({"hr/staff.csv": STAFF}, confidential=[], writable=["*"])

    assert run(cast).status == "awaiting_release"


def test_a_session_becomes_confidential_late_and_never_stops_being_so(cast):
    cast.with_inputs({"staff.csv": STAFF})
    assert run(cast).status == "finished"

    cast.use_policy("confidential = ['staff.csv']")
    request = run(cast)
    assert "Asha Rao" not in reachable(cast, request)
    cast.discard(request)
    cast.use_policy("")
    uploads.update(fresh(cast.session), Upload(Manifest(), frozenset({"staff.csv"})))

    assert run(cast).status == "awaiting_release"


def test_a_later_upload_is_marked_too(cast):
    cast.use_policy("confidential = ['pay*']")
    cast.with_inputs({"open.csv": b"1"})

    uploads.update(fresh(cast.session), Upload(cast.files({"pay.csv": STAFF}), frozenset()))

    assert run(cast).status == "awaiting_release"


def test_a_name_that_matches_nothing_still_holds_every_result(cast):
    cast.with_inputs({"staff.csv": STAFF}, confidential=["staf.csv"])

    assert run(cast).status == "awaiting_release"
    assert Agent(cast).open(confidential=[" "]).status_code == 400


def test_a_denial_quotes_nothing_of_a_file(cast):
    cast.use_policy("[categories]\nnetwork = 'deny'")
    cast.with_inputs({"rates.py": b"import ftplib\n"}, confidential=["*"])

    request = cast.submit("import rates")

    assert (request.status, request.close_reason) == (
        "denied",
        "The team's policy does not allow it.",
    )


def test_a_receipt_proves_what_was_given_and_holds_no_struck_line(cast):
    request = cast.release(
        run(cast, {"a.txt": b"1", "z/.Asha": b"2"}, notices=("Asha",)), lines=[1, 2, 4], files=[1]
    )

    receipt = receipt_of(cast.session, request)

    told = "\n".join(summary(checked(receipt)))
    assert "| mean 69500\n        | [struck by a reviewer]\n        | done" in told
    assert "STRUCK: lines: 3, files: 1" in told
    assert "files given: a.txt\n" in f"{told}\n"
    assert b"Asha" not in receipt
    (place,) = places_of(checked(receipt), hashlib.sha256(b"1").hexdigest())
    assert place.startswith("as a.txt, left by the run and released")
    assert json.loads(receipt)["outputs"] == {}
    with pytest.raises(NotProven, match="was altered"):
        checked(receipt.replace(b"mean 69500", b"mean 69501"))


def test_the_verifier_refuses_a_confidential_result_that_nobody_released(cast):
    cast.release(run(cast))
    receipt = checked(receipt_of(cast.session))
    (events,) = by_request(receipt).values()

    for lacking, fault in {"result.released": "nobody released", "result.held": "not held"}.items():
        with pytest.raises(NotProven, match=fault):
            check_answer(receipt, [event for event in events if event.kind != lacking])


def test_verify_finds_a_mark_or_a_draft_that_was_altered(cast):
    request = run(cast)
    forgeries = [
        (Session, {"confidential": []}),
        (Session, {"outlines": {}}),
        (HeldResult, {"holds_output": False}),
        (HeldResult, {"draft": None}),
    ]

    for model, forgery in forgeries:
        with unguarded():
            model.objects.update(**forgery)
            with pytest.raises(Damage):
                verify()
    with unguarded():
        HeldResult.objects.update(draft=request.held_result.draft | {"text": "other"})
        with pytest.raises(Conflict, match="not the one that was held"):
            cast.release(fresh(request))


def test_the_storage_limit_tells_nothing_of_a_held_result(cast):
    before = fresh(cast.token).stored_bytes

    run(cast, {"a": b"9", "b": b"1" * 91})

    assert fresh(cast.token).stored_bytes - before == 2**20 + usage.REQUEST_BYTES + len("print(1)")
    assert not ChargedFile.objects.filter(sha256=hashlib.sha256(b"9").hexdigest()).exists()
    sessions.leave(cast.session)
    erasure.erase(fresh(cast.session), None, "Done.", cast.ada)
    assert fresh(cast.token).stored_bytes == 0


def test_striking_what_an_upload_became_keeps_the_upload(cast):
    request = run(cast, {"staff.csv": None, "staff.csv.gz": b"packed"})

    cast.release(request, files=[1])

    assert cast.workspace() == {"staff.csv": STAFF}


def test_a_mark_that_comes_while_the_code_runs_holds_its_result(cast):
    cast.with_inputs({"staff.csv": STAFF})
    request = cast.submit()

    cast.use_policy("confidential = ['staff.csv']")

    assert cast.finish(request).status == "awaiting_release"


def test_a_lost_answer_is_not_made_again_from_a_confidential_output(cast):
    request = cast.discard(run(cast))

    with unguarded():
        Answer.objects.all().delete()
        assert "69500" not in reachable(cast, fresh(request))


@pytest.mark.parametrize("struck", [{"lines": [1]}, {"files": [0]}])
def test_verify_finds_a_strike_that_was_ignored(cast, monkeypatch, struck):
    request, give, tree = run(cast, {"a": b"1"}), answering.give, releases._tree_without
    monkeypatch.setattr(answering, "give", lambda *arguments: give(*arguments[:3]))
    monkeypatch.setattr(releases, "_tree_without", lambda *arguments: tree(*arguments[:2], ()))

    with unguarded():
        cast.release(request, **struck)
        with pytest.raises(Damage, match="not what was released"):
            verify()
