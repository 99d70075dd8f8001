"""Whose each file is, later uploads, and undo."""

import io
import tarfile

import pytest

from approvals.actions import sessions, tokens, uploads, workspaces
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.errors import Conflict
from approvals.files.archives import DELETED, Upload
from approvals.models import MadeFile, Session, Snapshot, Token
from approvals.queries.access import System
from tests.rig.agent import Agent
from tests.rig.cast import fresh, key
from tests.rig.evidence import checked, receipt_of


def owners(session):
    return {entry.path: entry.owner for entry in fresh(session).workspace.manifest.files}


def send(cast, contents, query=""):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in contents.items():
            header = tarfile.TarInfo(name)
            header.size, header.mtime = len(content or b""), 1_700_000_000.25
            header.pax_headers = {DELETED: "1"} if content is None else {}
            tar.addfile(header, io.BytesIO(content or b""))
    path = f"/sessions/{cast.session.id}/inputs{query}"
    return Agent(cast).call("PATCH", path, packed.getvalue())


def run(cast, files):
    return cast.finished("print(1)", files=files)


def test_an_upload_is_the_users_unless_it_is_writable(cast):
    names = ["a.csv", "b[1].csv", "logs/x/y.txt", "logs2.txt", "deep/er.md"]

    cast.with_inputs(dict.fromkeys(names, b"1"), writable=["b[1].csv", "./logs/", "**/*.md"])

    assert [path for path, owner in owners(cast.session).items() if owner == "user"] == [
        "a.csv",
        "logs2.txt",
    ]


def test_only_the_very_bytes_that_this_token_made_at_that_path_are_not_the_users(cast):
    cast.with_inputs({"ledger.csv": b"mine"})
    cast.release(run(cast, {"chart.png": b"chart", "notes.md": b"notes", "ledger.csv": b"more"}))
    cast.discard(run(cast, {"lost.txt": b"lost", "ledger.csv": None}))
    folder = cast.workspace() | {"notes.md": b"edited", "copy.png": b"chart", "lost.txt": b"lost"}

    cast.with_inputs(folder)
    other = Token.holding(tokens.create("others", cast.team, System.OPERATOR))
    theirs = sessions.open_session(other, key(), "Theirs")
    uploads.set_inputs(theirs, cast.files(folder))

    assert [path for path, owner in owners(cast.session).items() if owner != "user"] == [
        "chart.png"
    ]
    assert set(owners(theirs).values()) == {"user"}


@pytest.mark.parametrize("in_its_place", [None, b"new"])
def test_a_users_file_stays_theirs_where_it_is_moved(cast, in_its_place):
    cast.with_inputs({"a.csv": b"mine"})
    cast.release(run(cast, {"a.csv": in_its_place, "old/a.csv": b"mine"}))

    assert run(cast, {"old/a.csv": None}).status == "awaiting_release"


def test_only_the_users_bytes_take_their_owner_along(cast):
    inputs = {"a.csv": b"mine", "out/a.csv": b"mine", "out/b.csv": b"b", "done.flag": b""}
    cast.with_inputs(inputs, writable=["out"])
    moves = {"a.csv": None, "out/b.csv": b"mine", "out/a.csv": b"2", "b.csv": b"b"}

    cast.release(run(cast, moves | {"done.flag": None}))

    assert owners(cast.session) == {
        "b.csv": "session",
        "out/a.csv": "writable",
        "out/b.csv": "user",
    }


def test_an_agent_cannot_take_undo_away_by_claiming_a_refusal(cast):
    cast.with_inputs({"a.csv": b"mine"})
    request = cast.release(run(cast, {"a.csv": None}))
    send(cast, {"other": b"1"}, f"?refused_since={cast.session.inputs_id}")

    workspaces.undo_since(request, cast.rita)

    assert cast.workspace() == {"a.csv": b"mine", "other": b"1"}


def test_what_is_left_of_a_file_that_was_unpacked_is_the_users(cast):
    cast.with_inputs({"log.csv.gz": b"packed"})
    run(cast, {"chart.png": b"chart"})

    cast.release(run(cast, {"log.csv.gz": None, "log.csv": b"rows"}))

    assert owners(cast.session) == {"chart.png": "session", "log.csv": "user"}


def test_the_model_is_told_once_of_a_reviewers_undo(cast):
    workspaces.undo_since(run(cast, {"a": b"1"}), cast.rita)

    told = [run(cast, {}).answer.output for _ in range(2)]

    assert ["a reviewer undid" in each for each in told] == [True, False]


def test_copying_an_upload_does_not_make_it_the_tokens_own(cast):
    cast.with_inputs({"data/a.csv": b"mine"})
    run(cast, {"a.csv": b"mine"})

    cast.with_inputs({"a.csv": b"mine"})

    assert owners(cast.session) == {"a.csv": "user"}


def test_a_session_that_was_opened_with_a_flat_manifest_still_guards_its_inputs(cast):
    cast.with_inputs({"a.csv": b"mine"})
    (entry,) = cast.session.inputs.manifest.files
    row = {"path": "a.csv", "kind": "file", "executable": False, "size": 4, "sha256": entry.sha256}
    flat = {"version": 1, "entries": [row]}
    Snapshot.objects.filter(id=cast.session.inputs_id).update(stored=flat, session_id=None)
    cast.session.refresh_from_db()

    assert run(cast, {"b.csv": b"new"}).status == "finished"
    assert owners(cast.session) == {"a.csv": "user", "b.csv": "session"}


def test_a_session_takes_only_so_many_updates(cast, monkeypatch):
    monkeypatch.setattr("approvals.limits.WORKSPACE_UPDATES", 1)

    assert [send(cast, {name: b"1"}).status_code for name in "ab"] == [200, 413]
    assert cast.workspace() == {"a": b"1"}


def test_a_later_upload_is_laid_over_the_workspace_once(cast):
    cast.with_inputs({"a": b"1", "b": b"2", "c/d/e": b"3", "f": b"4"})
    run(cast, {"made.csv": b"5"})
    changes = {"a": None, "b/in": b"6", "c": b"7", "made.csv": b"edited"}

    first, repeat = send(cast, changes).json(), send(cast, changes).json()

    assert cast.workspace() == {"b/in": b"6", "c": b"7", "f": b"4", "made.csv": b"edited"}
    assert set(owners(cast.session).values()) == {"user"}
    assert first["previous"] != first["version"] == repeat["previous"] == repeat["version"]
    assert first["entries"][-1]["modified"] == 1_700_000_000_250_000
    run(cast, {})
    verify()
    checked(receipt_of(cast.session))


def test_files_cannot_change_under_a_request(cast):
    run(cast, {"a": b"1"})
    cast.submit()

    assert send(cast, {"b": b"2"}).status_code == 409
    with pytest.raises(Conflict, match="under way"):
        workspaces.undo_last(fresh(cast.session), key())
    assert cast.workspace() == {"a": b"1"}


def test_undo_goes_back_a_run_at_a_time_and_a_repeated_call_no_further(cast):
    cast.with_inputs({"a.csv": b"mine"})
    run(cast, {"out/b.csv": b"b"})
    cast.release(run(cast, {"a.csv": None, "out/b.csv": b"c"}))
    run(cast, {})
    cast.discard(run(cast, {"Makefile": b""}))

    for call in 2 * [key()]:
        workspaces.undo_last(fresh(cast.session), call)
    assert (cast.workspace(), owners(cast.session)["a.csv"]) == (
        {"a.csv": b"mine", "out/b.csv": b"b"},
        "user",
    )
    workspaces.undo_last(fresh(cast.session), key())
    assert fresh(cast.session).workspace.sha256 == cast.session.inputs.sha256
    with pytest.raises(Conflict, match="nothing to undo"):
        workspaces.undo_last(fresh(cast.session), key())
    verify()


def test_a_reviewers_undo_takes_later_runs_too_and_keeps_what_the_user_sent_since(cast, client):
    run(cast, {"kept": b"0"})
    request = run(cast, {"a": b"1", "b": b"2"})
    uploads.update(fresh(cast.session), Upload(cast.files({"b": b"edited", "c": b"added"})))
    run(cast, {"a": b"3", "d": b"4"})
    client.force_login(cast.rita)

    page = client.post(f"/requests/{request.id}/undo", follow=True)

    assert cast.workspace() == {"kept": b"0", "b": b"edited", "c": b"added"}
    assert (page.text.count("Undone by rita"), page.text.count(">Undo<")) == (2, 1)
    assert "Undone by rita" in client.get(f"/requests/{request.id}/record").text
    run(cast, {})
    checked(receipt_of(cast.session))


@pytest.mark.parametrize("copy", [b"november", b"unpacked"])
def test_undo_never_removes_the_only_copy_of_a_users_file(cast, copy):
    cast.with_inputs({"export.csv": b"november"})
    cast.release(run(cast, {"export.csv": None, "nov.csv": copy}))
    send(cast, {"export.csv": b"december"})

    with pytest.raises(Conflict, match=r"'nov\.csv' may be the only copy of what 'export\.csv'"):
        workspaces.undo_last(fresh(cast.session), key())

    assert cast.workspace() == {"export.csv": b"december", "nov.csv": copy}


def test_the_timeline_says_what_the_users_folder_refused(cast, client):
    client.force_login(cast.rita)
    first = run(cast, {"a": b"1", "b": b"2"})
    taken = fresh(cast.session).workspace_id
    run(cast, {"locked": b"3"})
    send(cast, {"locked": None}, f"?refused_since={taken}")
    taken = fresh(cast.session).workspace_id
    client.post(f"/requests/{first.id}/undo")
    send(cast, {"a": b"1", "b": b"edited"}, f"?refused_since={taken}")

    page = client.get(f"/sessions/{cast.session.id}/").text
    client.post(f"/requests/{first.id}/undo")

    assert page.index("could not take the undo") < page.index("could not take these changes")
    assert ("Undone by" in page, page.count(">Undo<")) == (False, 1)
    assert cast.workspace() == {"b": b"edited"}
    verify()
    checked(receipt_of(cast.session))


@pytest.mark.parametrize(
    "forge",
    [
        lambda request: Snapshot.objects.update(is_kept=True),
        lambda request: Session.objects.update(workspace=request.execution.workspace),
        lambda request: MadeFile.objects.create(request=request, fingerprint="0" * 64),
    ],
)
def test_verify_finds_a_result_that_was_kept_or_claimed_off_the_record(cast, forge):
    cast.with_inputs({"a.csv": b"mine"})
    request = run(cast, {"a.csv": None})
    verify()

    forge(request)

    with pytest.raises(Damage, match=str(request.id)):
        verify()
