import base64
import json
import os
import re
import subprocess
import sys

import pytest

from approvals.actions import decisions, executions, sessions, tokens, uploads, workspaces
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.audit.keys import Signer
from approvals.files.archives import Upload
from approvals.models import Execution, Token
from approvals.policy.rules import PRESETS
from approvals.queries.access import System
from mayrun_verify import NotProven
from mayrun_verify.command import main
from mayrun_verify.summary import summary
from tests.rig.cast import FLAGGED, fresh, key
from tests.rig.evidence import checked, receipt_of


def test_a_receipt_ties_together_everything_about_a_run(cast):
    uploads.set_inputs(cast.session, cast.files({"in.csv": b"1"}))
    request = cast.finished(output=b"\xff42\n", files={"out.csv": b"2"}, note="Go on.")

    text = receipt_of(cast.session, request)
    receipt = checked(text)

    content = {event.kind: event.content for event in receipt.events}
    binding = content["request.judged"]["binding"]
    assert content["request.submitted"]["code"][0]["code"] == FLAGGED
    assert (binding["image"], binding["profile"]["limits"]["memory_mib"]) == ("sha256:first", 1024)
    assert content["profile.self_tested"]["probes"][0]["holds"]
    assert content["policy.adopted"]["text"] == PRESETS["standard"]
    assert content["request.approved"]["actor"] == "rita"
    assert list(receipt.files_in(binding["manifest"])) == ["in.csv"]
    assert list(receipt.outputs.values()) == [b"\xff42\n"]
    assert "      files afterwards: in.csv, out.csv" in summary(receipt)


def test_a_receipt_holds_nothing_of_another_request_or_team(cast):
    outside = Token.holding(tokens.create("spies", cast.other_team, System.OPERATOR))
    cast.submit("# their-code", session=sessions.open_session(outside, key(), "their-title"))
    sibling = cast.finished("# sibling-code\npass", output=b"sibling-output")
    request = cast.finished()

    alone, whole = receipt_of(cast.session, request), receipt_of(cast.session)

    assert {event.fields["team"] for event in checked(whole).events} == {cast.team.id, None}
    assert b"their-" not in whole
    for trace in (b"sibling-code", base64.b64encode(b"sibling-output"), str(sibling.id).encode()):
        assert (trace in whole, trace in alone) == (True, False)


def test_a_receipt_covers_an_edit_and_each_approver(cast):
    cast.use_policy("approvals_needed = 2")
    request = cast.submit()
    decisions.edit_and_approve(request, cast.rita, request.verdict.digest, ["print('safer')"])
    decisions.approve(request, cast.raj, request.verdict.digest)
    executions.claim(request, key(), request.verdict.digest)
    executions.start(request.id, cast.runner_id)

    told = "\n".join(summary(checked(receipt_of(cast.session, request))))

    for line in ("rita edited the code", "rita approved it", "raj approved it"):
        assert line in told


@pytest.mark.parametrize("approvers", [0, 1])
def test_a_signed_record_of_a_run_without_its_approvals_does_not_verify(cast, approvers):
    cast.use_policy("approvals_needed = 2")
    request = cast.approved() if approvers else cast.submit()
    with writing():
        run = Execution.objects.create(request=request, verdict=request.verdict)
        run.started_at = run.queued_at
        publish(request, entries.queued(request, run))
        publish(request, entries.started(request, run))

    with pytest.raises(NotProven, match="was not approved"):
        checked(receipt_of(cast.session, fresh(request)))


def test_an_awkward_event_or_reason_cannot_be_left_out(cast):
    text = receipt_of(cast.session, cast.rejected(reason="Never again."))
    without_event, without_reason = json.loads(text), json.loads(text)
    del without_event["events"][-2]
    for part in ("content", "salts"):
        del without_reason["events"][-2][part]["reason"]

    with pytest.raises(NotProven, match="not those that the receipt was issued with"):
        checked(without_event)
    with pytest.raises(NotProven, match="'reason' is missing, and was not erased"):
        checked(without_reason)


def test_the_command_says_what_it_checked_and_exits_by_the_result(cast, tmp_path, capsys):
    session = cast.open_session("Sales\x1b[2J\nVERIFIED")
    uploads.set_inputs(session, cast.files({"in.csv": b"1"}))
    receipt, keys, held = tmp_path / "receipt", tmp_path / "keys", tmp_path / "held"
    receipt.write_bytes(receipt_of(session, cast.finished(session=session)))
    keys.write_text(f"\ufeff{Signer.new().public_key}\r\n{Signer.load().public_key}\r\n")
    held.write_bytes(b"1")
    arguments = [str(receipt), "--key", str(keys), "--file", str(held)]

    assert main(arguments) == 0
    printed = capsys.readouterr().out
    assert "is in the receipt as in.csv" in printed
    assert "Sales\\x1b[2J\\nVERIFIED" in printed

    held.write_bytes(b"2")
    assert main(arguments) == 1
    assert main([str(receipt), "--key", str(Signer.new().public_key)]) == 1
    assert main([str(held), "--key", str(keys)]) == 1
    assert capsys.readouterr().out == ""


def test_the_command_ends_quietly_when_its_reader_has_had_enough(cast, tmp_path):
    session = cast.open_session()
    (receipt := tmp_path / "receipt").write_bytes(receipt_of(session))
    program = "from mayrun_verify.command import main; raise SystemExit(main())"
    command = [sys.executable, "-E", "-c", program, receipt, "--key", str(Signer.load().public_key)]
    reader, writer = os.pipe()
    os.close(reader)

    with os.fdopen(writer, "wb") as pipe:
        ended = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, check=False)

    assert (ended.returncode, ended.stderr) == (0, b"")


def said_of(content, receipt, folder, capsys):
    (folder / "receipt").write_bytes(receipt)
    (folder / "file").write_bytes(content)
    key = str(Signer.load().public_key)
    assert main([str(folder / "receipt"), "--key", key, "--file", str(folder / "file")]) == 0
    return re.findall(r"is in the receipt as (.*) \(request", capsys.readouterr().out)


@pytest.mark.parametrize("fate", ["still held", "released", "discarded"])
def test_the_command_tells_the_original_from_what_the_run_left(cast, tmp_path, capsys, fate):
    cast.with_inputs({"north.csv": b"mine"})
    request = cast.finished("pass", files={"north.csv": b"the run's"})
    if decide := {"released": cast.release, "discarded": cast.discard}.get(fate):
        decide(request)
    receipt = receipt_of(cast.session, request)

    assert said_of(b"mine", receipt, tmp_path, capsys) == ["north.csv, before the run"]
    assert said_of(b"the run's", receipt, tmp_path, capsys) == [
        f"north.csv, left by the run and {fate}"
    ]


def test_the_command_tells_a_rehearsals_file_and_an_undone_one(cast, tmp_path, capsys):
    request = cast.submit()
    cast.rehearsed(request)
    workspaces.undo_since(cast.finish(request, b"3", {"out.csv": b"3"}), cast.rita)

    assert said_of(b"3", receipt_of(cast.session), tmp_path, capsys) == [
        "trial.csv, left by a rehearsal and thrown away",
        "out.csv, left by the run and kept, then undone",
        "an output, printed by the run",
    ]


def test_the_summary_names_what_a_run_changed(cast):
    cast.with_inputs({"same": b"1", "edited": b"2", "gone": b"3"})
    request = cast.finished("pass", files={"edited": b"4", "gone": None, "new": b"5"})

    told = {line.strip() for line in summary(checked(receipt_of(cast.session, request)))}

    assert {"files changed: edited", "files added: new", "files deleted: gone"} <= told


def upload(cast, files, refused_since=None):
    uploads.update(fresh(cast.session), Upload(cast.files(files), frozenset()), refused_since)


def test_a_requests_receipt_has_its_own_undo_but_no_other_and_no_later_names(cast):
    request = cast.finished(files={"own.csv": b"1"})
    later = cast.finished(files={"later-run.csv": b"2"})
    upload(cast, {"later-upload.csv": b"3"})
    workspaces.undo_since(later, cast.raj)
    workspaces.undo_since(request, cast.rita)

    alone, whole = receipt_of(cast.session, request), receipt_of(cast.session)

    for trace in (b"later-run", b"later-upload", str(later.id).encode()):
        assert (trace in whole, trace in alone) == (True, False)
    assert summary_of(alone).endswith("rita undid its changes")
    assert summary_of(whole).endswith("raj undid its changes")


@pytest.mark.parametrize("what", ["the run's changes", "the undo"])
def test_the_summary_says_what_the_agents_folder_refused(cast, what):
    version = cast.session.workspace_id
    request = cast.finished(files={"out.csv": b"1"})
    if what == "the undo":
        version = fresh(cast.session).workspace_id
        workspaces.undo_since(request, cast.rita)
    upload(cast, {"out.csv": b"edited"}, refused_since=version)

    for receipt in (receipt_of(cast.session, request), receipt_of(cast.session)):
        assert summary_of(receipt).endswith(f"analysts reported that its folder refused {what}")


def summary_of(receipt):
    return "\n".join(summary(checked(receipt)))
