"""The files that a run opened: what the record keeps of them, and who is shown it."""

import hashlib
import json

import pytest

from approvals.actions import datasets, erasure, executions, sessions
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.files import sources
from approvals.models import Execution, Token
from mayrun_verify import NotProven
from mayrun_verify.summary import summary
from sandbox.jobs import Ending, Opened, Outcome
from tests.rig.cast import fresh
from tests.rig.evidence import checked, everything_stored, receipt_of, unguarded
from tests.rig.file_operations import operate
from tests.rig.packs import members_of, pack_of

INPUTS = {"upi.csv": b"amount\n4\n", "old/<b>cards.csv": b"amount\n5\n", "notes.txt": b"none\n"}
CARD = "4111111111111111"


def listed(path, content=None):
    return {"path": path, "sha256": hashlib.sha256(content or INPUTS[path]).hexdigest()}


def having_opened(cast, *paths, is_complete=True, files=None):
    request = cast.running()
    manifest = cast.changed(request.verdict.workspace.manifest, files or {})
    opened = Opened(frozenset(paths), is_complete)
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"done\n", manifest, opened=opened))
    return fresh(request)


def told_by_receipt(request):
    return "\n".join(summary(checked(receipt_of(request.session, request))))


@pytest.fixture(autouse=True)
def inputs(cast, client):
    cast.with_inputs(INPUTS)
    client.force_login(cast.otto)


def test_a_hash_is_of_the_file_as_the_run_found_it(cast):
    request = having_opened(cast, "upi.csv", "notes.txt", files={"upi.csv": b"other"})

    files = [listed("notes.txt"), listed("upi.csv")]
    assert request.execution.opened == {"files": files, "complete": True}
    assert "files it opened: notes.txt, upi.csv" in told_by_receipt(request)


@pytest.mark.parametrize("path", ["new", "old", "", "../upi.csv", "upi.csv/a", "datasets/x/a"])
def test_a_file_that_the_run_did_not_begin_with_is_dropped_and_leaves_doubt(cast, path):
    request = having_opened(cast, "upi.csv", path, files={"new": b"1"})

    assert request.execution.opened == {"files": [listed("upi.csv")], "complete": False}


def test_a_datasets_file_has_the_hash_of_the_sessions_version(cast, tmp_path):
    (folder := tmp_path / "source").mkdir()
    (folder / "a.csv").write_bytes(b"first")
    datasets.add("sales", sources.listed(folder), [cast.team])
    cast.session = cast.open_session(datasets=["sales"])
    (folder / "a.csv").write_bytes(b"second")
    datasets.add("sales", sources.listed(folder), [cast.team])

    request = having_opened(cast, "datasets/sales/a.csv")

    assert request.execution.opened["files"] == [listed("datasets/sales/a.csv", b"first")]
    assert "files it opened: datasets/sales/a.csv" in told_by_receipt(request)


@pytest.mark.parametrize(
    ("operation", "path", "options", "paths"),
    [
        ("read", "upi.csv", {}, ["upi.csv"]),
        ("download", "upi.csv", {}, ["upi.csv"]),
        ("grep", "", {"text": "zebra", "glob": "*.txt"}, ["notes.txt"]),
        ("write", "copy.csv", {"sha256": listed("upi.csv")["sha256"]}, ["upi.csv"]),
        ("list", "", {}, []),
    ],
)
def test_a_file_operation_opens_the_files_whose_bytes_it_needs(
    cast, operation, path, options, paths
):
    request = operate(cast, operation, path, **options)

    assert request.execution.opened == {"files": list(map(listed, paths)), "complete": True}


def test_pages_and_receipts_tell_none_from_some_and_from_not_known(cast, client):
    told = {
        having_opened(cast): ("opened none of the files", "files it opened: none"),
        having_opened(cast, "old/<b>cards.csv"): ("It opened 1 file <", "<b>cards"),
        having_opened(cast, "upi.csv", is_complete=False): ("may have opened", "OPENED OTHERS"),
        having_opened(cast, is_complete=False): ("but it may have", "OPENED OTHERS"),
        cast.finished(): ("opened is not known", "files it opened: not known"),
    }

    for request, (on_a_page, in_a_receipt) in told.items():
        for page in (f"/requests/{request.id}/", f"/requests/{request.id}/record"):
            text = client.get(page).text
            assert [words for words, _ in told.values() if words in text] == [on_a_page]
            assert "<b>cards" not in text
        assert in_a_receipt in told_by_receipt(request)


def test_a_masked_name_is_in_no_page_or_receipt(cast, client):
    cast.with_inputs({f"card {CARD}.csv": b"1"})

    request = having_opened(cast, f"card {CARD}.csv")

    assert CARD not in client.get(f"/requests/{request.id}/record").text
    assert CARD.encode() not in receipt_of(cast.session)
    assert "left out: its opened files" in told_by_receipt(request)


def test_a_name_that_another_file_labels_is_masked_among_the_opened(cast, client):
    cast.with_inputs({"password": b"1", "tr0ub4dor-3": b"2"})

    request = having_opened(cast, "tr0ub4dor-3")

    assert "tr0ub4dor" not in client.get(f"/requests/{request.id}/record").text
    assert b"tr0ub4dor" not in receipt_of(cast.session)
    assert b"tr0ub4dor" not in b"".join(members_of(pack_of(cast.team)).values())


def test_a_confidential_runs_choice_of_files_stays_out_of_its_receipt(cast):
    cast.with_inputs(INPUTS, confidential=["upi.csv"])

    request = cast.release(having_opened(cast, "notes.txt"))

    events = json.loads(receipt_of(cast.session))["events"]
    assert not any("opened" in each["content"] for each in events)
    assert "left out: its opened files" in told_by_receipt(request)


@pytest.mark.parametrize("claimed", [listed("other", b"1"), listed("upi.csv", b"1")])
def test_the_verifier_refuses_a_file_that_the_run_lacked(cast, monkeypatch, claimed):
    opened = {"files": [claimed], "complete": True}
    monkeypatch.setattr(executions.opened_files, "checked", lambda *_: opened)
    having_opened(cast)

    with pytest.raises(NotProven, match="opened a file that it lacked"):
        checked(receipt_of(cast.session))


def test_a_long_list_is_charged_to_the_token(cast):
    cast.with_inputs(many := {f"{number}.csv": b"1" for number in range(100)})

    def cost_of(*paths):
        before = Token.objects.get(id=cast.token.id).stored_bytes
        having_opened(cast, *paths)
        return Token.objects.get(id=cast.token.id).stored_bytes - before

    assert cost_of() + 100 * 64 < cost_of(*many)


@pytest.mark.parametrize("forged", [None, {"files": [], "complete": True}])
def test_verify_finds_a_list_that_was_changed(cast, forged):
    request = having_opened(cast, "upi.csv")
    verify()

    with unguarded():
        Execution.objects.update(opened=forged)
        with pytest.raises(Damage, match=str(request.id)):
            verify()


def test_erasure_takes_the_list(cast, settings):
    having_opened(cast, "upi.csv")
    sessions.leave(cast.session)

    erasure.erase(cast.session, None, "Asked.", cast.ada)

    assert "upi.csv" not in everything_stored(settings)
    assert verify().erased
    checked(receipt_of(cast.session))
