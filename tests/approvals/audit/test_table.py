import csv
import io
import json
import random
import re
from hashlib import sha256
from itertools import count
from pathlib import Path

import pytest

from approvals.actions import (
    decisions,
    erasure,
    executions,
    groups,
    sessions,
    standing,
    tokens,
    workspaces,
)
from approvals.audit import request_table
from approvals.audit.log import timestamp
from approvals.audit.stored import in_order
from approvals.models import Event, Token
from approvals.queries.access import System
from mayrun_verify import receipt, table, table_files
from mayrun_verify.spreadsheets import CELL_LENGTH, csv_line
from sandbox.jobs import Ending, Opened, Outcome
from tests.rig import packs
from tests.rig.cast import fresh, key
from tests.rig.file_operations import operate

CARD = "4111111111111111"
HOME = "import os\nprint(os.environ.get('HOME'))\n"


def rows_of(*requests):
    text = "".join(request_table.csv_lines([[each.id for each in requests]]))
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def cells(request, *names):
    (row,) = rows_of(request)
    return [row[name] for name in names]


def hashed(content):
    return sha256(content).hexdigest()


def whole_record():
    return [receipt.Event(each.fields, each.content) for each in in_order(Event.objects.all())]


def test_the_docs_define_every_column_in_its_order():
    page = (Path(__file__).parents[3] / "docs/reference/table.md").read_text()
    numbered = re.findall(r"^\| (\d+) \| `(\w+)` \|", page, re.MULTILINE)

    assert sorted((int(n), name) for n, name in numbered) == list(enumerate(table.COLUMNS, 1))


def test_a_row_says_who_asked_for_whom_under_which_rules_and_when(cast):
    cast.token = Token.holding(tokens.create("books", cast.team, System.OPERATOR, owner=cast.raj))
    cast.use_policy("")
    cast.with_inputs({"upi.csv": b"1", "old.csv": b"2", "a/b.txt": b"3"}, on_behalf_of="Priya")
    request = cast.finished(files={"out.csv": b"4"}, task="Close the month")
    cast.use_policy("approvals_needed = 2")

    (row,) = rows_of(request)

    moments = {
        "judged_at": request.verdict.judged_at,
        "approved_at": request.decisions.get().decided_at,
        "allowed_at": request.decisions.get().decided_at,
        "started_at": request.execution.started_at,
        "ended_at": request.execution.ended_at,
        "answered_at": request.answer.given_at,
    }
    expected = {name: timestamp(moment) for name, moment in moments.items()} | {
        "team": "default",
        "agent": "books",
        "token_owner": "raj",
        "on_behalf_of": "Priya",
        "task": "Close the month",
        "allowed_by": "reviewer",
        "policy": "ours",
        "policy_version": "2",
        "profile": "default",
        "backend": "docker",
        "image": "sha256:first",
        "files": "a/b.txt\nold.csv\nupi.csv",
        "inputs": f"{hashed(b'3')}  a/b.txt\n{hashed(b'2')}  old.csv\n{hashed(b'1')}  upi.csv",
        "files_opened": "(not known)",
        "files_changed": f"added  {hashed(b'4')}  out.csv",
        "changes": "kept",
    }
    assert {name: row[name] for name in expected} == expected


def test_one_of_two_approvals_allows_nothing(cast):
    cast.use_policy("approvals_needed = 2")
    request = cast.approved()
    assert cells(request, "approved_by", "allowed_by", "allowed_at") == ["rita", "", ""]

    decisions.approve(request, cast.raj, request.verdict.digest)

    by, times, allowed_at = cells(request, "approved_by", "approved_at", "allowed_at")
    assert (by, times.split("\n")[1]) == ("rita\nraj", allowed_at)


def test_an_edit_is_allowed_by_its_editor_even_if_the_policy_would_allow_it(cast):
    request = cast.submit()
    decisions.edit_and_approve(request, cast.raj, request.verdict.digest, ["print(1)\n"], "")

    assert cells(request, "allowed_by", "approved_by", "edited_by", "code") == [
        *("reviewer", "raj", "raj", "print(1)\n")
    ]


def test_a_standing_approval_names_who_gave_it_and_when(cast):
    first = cast.submit(HOME)
    given = standing.grant(first, cast.raj, first.verdict.digest, days=7)
    cast.finish(first)
    covered = cast.finished(HOME)
    standing.revoke(given, cast.rita)

    shown = ("allowed_by", "standing", "standing_by", "standing_at", "standing_for")
    facts = [str(given.id), "raj", timestamp(given.decision.decided_at), "this code"]
    assert cells(first, *shown) == ["reviewer", *facts]
    assert cells(covered, *shown) == ["standing approval", *facts]
    assert cells(covered, "standing_ended") == [f"{timestamp(fresh(given).ended_at)} revoked"]


def test_a_group_names_the_request_that_was_read(cast):
    read, other = cast.submit(), cast.submit(session=cast.open_session())
    shown = {other.id: other.verdict.digest}
    groups.decide_all(read, cast.rita, read.verdict.digest, shown, approved=False)

    assert cells(other, "rejected_by", "group_size", "group_read") == ["rita", "2", str(read.id)]


def test_a_row_says_what_became_of_the_changes(cast):
    cast.with_inputs({"a.csv": b"1", "b.csv": b"2"})
    changes = {"a.csv": b"3", "b.csv": None}
    discarded = cast.discard(cast.finished("pass", files=changes))
    released = cast.finished("print(1)", files=changes)
    assert cells(released, "changes", "released", "files_given") == ["held", "", ""]
    cast.release(released, cast.raj)
    undone = cast.finished("print(2)", files={"c.csv": b"4"})
    workspaces.undo_last(fresh(cast.session), key())

    changed = f"changed  {hashed(b'3')}  a.csv\ndeleted  {hashed(b'2')}  b.csv"
    names = ("files_changed", "files_given", "changes", "released")
    assert cells(discarded, *names) == [changed, "", "discarded", ""]
    assert cells(released, *names) == [changed, changed, "released", "changes"]
    assert cells(undone, "changes") == ["undone"]


def test_masked_values_and_unreleased_confidential_names_stay_out(cast):
    cast.with_inputs({f"{CARD}.csv": b"1"}, on_behalf_of=CARD)
    masked = cast.finished("pass", f"{CARD}\n".encode(), {f"out-{CARD}.txt": b"2"}, task=CARD)
    cast.with_inputs({"pay.csv": b"1"}, confidential=["pay.csv"])
    discarded = cast.discard(cast.finished("pass", files={"ceo-earns-9.txt": b"secret"}))
    files = {"ceo-earns-9.txt": b"secret", "mean.txt": b"3"}
    struck = cast.release(cast.finished("print(1)", files=files), files=[0])

    rows = rows_of(masked, discarded, struck)

    assert not re.search(f"{CARD}|ceo-earns|{hashed(b'secret')}", json.dumps(rows))
    assert rows[0]["masked"] == "1 card number"
    assert [row["files_changed"] for row in rows[1:]] == ["(withheld)"] * 2
    assert rows[2]["files_given"] == f"added  {hashed(b'3')}  mean.txt"


def test_an_erased_request_keeps_its_people_times_and_rules(cast):
    cast.with_inputs({"upi.csv": b"1"}, on_behalf_of="Priya")
    request = cast.finished(files={"out.csv": b"2"})
    (before,) = rows_of(request)
    sessions.end(fresh(cast.session), cast.rita)
    erasure.erase(fresh(cast.session), None, "Asked to.", cast.ada)

    (after,) = rows_of(request)

    kept = ("agent", "approved_by", "approved_at", "ended_at", "policy", "profile", "image")
    assert all(after[name] == before[name] != "" for name in kept)
    assert after["erased"]
    assert not re.search("upi|out.csv|socket|Priya", json.dumps(after))


def test_a_file_operation_has_no_sandbox(cast):
    request = operate(cast, "write", "a.txt", "x")

    assert cells(request, "type", "image", "backend") == ["file operation", "", ""]


def test_other_events_of_the_team_change_no_row(cast):
    tokens.create("other", cast.team, cast.ada)
    cast.finished()
    cast.publish_image("sha256:second")
    cast.session = cast.open_session()
    request = cast.finished()
    cast.use_policy("")
    about = (str(request.session_id), None), (str(request.session_id), str(request.id))
    events = [e for e in whole_record() if e.subject in about or e.kind in table.RELIED_ON]

    assert [table.row_of(events, lambda *_: [])] == rows_of(request)


def test_a_pack_has_the_same_row_but_for_lists_with_a_masked_name(cast):
    cast.with_inputs({"a.csv": b"1"}, title=CARD)
    plain = cast.finished(files={f"{CARD}.csv": b"2"})
    masked = cast.finished("print(1)")

    packed = packs.rows_of(packs.pack_of(cast.team))

    lists = [("files_changed", "files_given"), ("files", "inputs")]
    assert packed == [
        row | dict.fromkeys(names, "(withheld)")
        for row, names in zip(rows_of(plain, masked), lists, strict=True)
    ]


def test_a_run_names_the_files_that_it_opened_unless_it_is_confidential(cast):
    def opened(paths, *, is_complete):
        request = cast.running("pass")
        manifest, found = request.verdict.workspace.manifest, Opened(frozenset(paths), is_complete)
        executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", manifest, opened=found))
        return cells(request, "files_opened")[0]

    cast.with_inputs({"a.csv": b"1", "b.csv": b"2"})
    assert opened([], is_complete=True) == ""
    assert opened(["b.csv"], is_complete=False) == f"{hashed(b'2')}  b.csv\n(and maybe others)"
    cast.with_inputs({"a.csv": b"1"}, confidential=["a.csv"])
    assert opened(["a.csv"], is_complete=True) == "(withheld)"


def test_the_changes_to_a_workspace_too_large_to_list_are_still_named(cast):
    cast.with_inputs({f"logs/{n}.txt": b"0" for n in range(1_100)}, writable=["logs"])
    request = cast.running("pass")
    changes = {"logs/7.txt": b"1", "logs/8.txt": None, "out/new.csv": b"2"}
    left = cast.changed(request.verdict.workspace.manifest, changes)
    opened = Opened(frozenset(["logs/900.txt"]), True)
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", left, opened=opened))

    pack = packs.pack_of(cast.team)

    assert cells(request, "files", "files_changed") == [
        "(more than 1,000 files)",
        f"changed  {hashed(b'1')}  logs/7.txt\ndeleted  {hashed(b'0')}  logs/8.txt\n"
        f"added  {hashed(b'2')}  out/new.csv",
    ]
    assert packs.rows_of(pack) == rows_of(request)
    assert "COMPLETE" in packs.told(pack)


def test_a_name_that_another_labels_is_masked_among_a_large_workspaces_changes(cast):
    files = {f"z/{n}.txt": b"0" for n in range(1_100)} | {"password": b"1", "tr0ub4dor-3": b"2"}
    cast.with_inputs(files, writable=["tr0ub4dor-3"])

    (changed,) = cells(cast.finished("pass", files={"tr0ub4dor-3": b"3"}), "files_changed")

    assert changed.startswith("changed  ")
    assert "tr0ub4dor" not in changed


def test_a_list_of_files_is_read_only_so_far_and_in_any_order():
    def cell(files):
        return table_files.Workspaces(lambda *_: files).hashes("")

    files = [{"path": f"{n}.csv", "sha256": hashed(b"%d" % n)} for n in range(1_000)]
    *lines, more = cell(files).split("\n")

    assert cell(random.Random(1).sample(files, len(files))) == cell(files)
    assert more == f"(and {1_000 - len(lines)} more)"
    assert len(cell(files)) <= CELL_LENGTH
    assert cell({"path": str(n)} for n in count()) == "(more than 1,000 files)"


def test_a_name_cannot_pass_for_another_line_or_a_note(cast):
    cast.with_inputs({"(withheld)": b"1", "a\nb.csv": b"2"})

    assert cells(cast.submit(), "files") == ["./(withheld)\na\\nb.csv"]


def test_a_negative_exit_status_stays_a_number(cast):
    assert cells(cast.finished(exit_code=-9), "exit_code") == ["-9"]


@pytest.mark.parametrize("seed", range(3))
def test_a_line_is_what_a_csv_library_writes(seed):
    chance = random.Random(seed)
    texts = ["".join(chance.choices('a,"\r\n é;', k=chance.randrange(6))) for _ in range(200)]
    written = io.StringIO()
    csv.writer(written).writerow([*texts, 0, None])

    assert csv_line([*texts, 0, None]) == written.getvalue()
