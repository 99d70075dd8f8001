"""What a process that rejoins a session is told of its workspace's past."""

import hashlib

from approvals.actions import erasure, sessions, workspaces
from approvals.models import Snapshot
from approvals.queries import past_files
from tests.approvals.test_workspaces import run, send
from tests.rig.agent import Agent
from tests.rig.cast import fresh, key


def hashes(*contents):
    return [hashlib.sha256(each).hexdigest() for each in contents]


def version(cast):
    return fresh(cast.session).workspace_id


def read(cast, route):
    return Agent(cast).call("GET", f"/sessions/{cast.session.id}/{route}")


def paths(cast, query=""):
    rows = read(cast, f"workspace/history{query}").json()["paths"]
    return {row["path"]: (row["uploaded"], row["written"], row["deleted_by"]) for row in rows}


def test_each_path_has_what_uploads_runs_and_undos_left_there(cast):
    cast.with_inputs({"a": b"1", "b": b"1"}, writable=["*"])
    run(cast, {"a": b"2", "d/e": b"3"})
    middle = version(cast)
    workspaces.undo_last(fresh(cast.session), key())
    send(cast, {"a": b"4", "b": None})
    send(cast, {"a": b"1"})

    assert paths(cast) == {
        "a": (hashes(b"4", b"1"), hashes(b"2", b"1"), ""),
        "b": (hashes(b"1"), [], "upload"),
        "d": ([], [""], "run"),
        "d/e": ([], hashes(b"3"), "run"),
    }
    assert paths(cast, f"?until={middle}")["a"] == (hashes(b"1"), hashes(b"2"), "")
    assert paths(cast, f"?since={middle}")["a"] == (hashes(b"4", b"1"), hashes(b"1"), "")
    later = read(cast, f"workspace/history?since={middle}").json()
    assert (later["runs"], later["uploads"]) == (1, 2)


def test_nothing_rehearsed_held_discarded_or_struck_is_in_it(cast):
    cast.with_inputs({"staff.csv": b"1"}, confidential=["staff.csv"])
    request = cast.submit()
    cast.rehearsed(request)
    cast.discard(cast.finish(request, files={"discarded": b"2"}))
    request = cast.finished(files={"a-struck": b"3", "released": b"4"})
    held = request.execution.workspace_id
    assert list(paths(cast)) == ["staff.csv"]

    cast.release(request, files=[0])

    assert list(paths(cast)) == ["released", "staff.csv"]
    for end in ("since", "until"):
        assert read(cast, f"workspace/history?{end}={held}").status_code == 404


def test_a_run_costs_only_the_nodes_that_it_changed(cast, monkeypatch):
    cast.with_inputs({f"d{n % 20}/{n}": b"1" for n in range(200)}, writable=["*"])
    first = fresh(cast.session).workspace
    run(cast, {"d0/0": b"2"})
    fetched, fetch = [], Snapshot.fetch
    monkeypatch.setattr(Snapshot, "fetch", lambda *a: fetched.extend(a[1]) or fetch(*a))

    past = past_files.between(cast.session, first, fresh(cast.session).workspace)

    assert (list(past.paths), len(fetched)) == (["d0/0"], 2)


def test_an_upload_lands_only_over_the_version_that_it_names(cast):
    seen = version(cast)
    run(cast, {"a": b"1"})

    assert send(cast, {"a": b"2"}, f"?over={seen}").json()["error"] == "conflict"
    assert cast.workspace() == {"a": b"1"}
    assert send(cast, {"a": b"2"}, f"?over={version(cast)}").status_code == 200


def test_an_erasure_is_not_listed_as_deletions(cast):
    cast.with_inputs({"a": b"1"})
    inputs, request = version(cast), run(cast, {"b": b"2"})
    run(cast, {"c": b"3"})
    sessions.leave(fresh(cast.session))

    erasure.erase(cast.session, request, "Asked to.", cast.ada)

    for route in ("workspace", f"workspace?since={inputs}", "workspace/history"):
        assert read(cast, route).json()["error"] == "session_ended"
