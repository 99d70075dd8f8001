import csv
import hmac
import io
import json
import sqlite3
from contextlib import closing
from importlib import import_module

import pytest
import rfc8785
from django.db import IntegrityError, transaction

from approvals.actions.writing import writing
from approvals.audit import export
from approvals.audit.log import Entry, record
from approvals.audit.masked import Masks
from approvals.audit.stored import in_order
from approvals.audit.verify import verify
from approvals.models import Event, Team
from mayrun_verify import tree
from tests.rig.cast import FLAGGED
from tests.rig.rfc9162 import merkle_tree_hash


def test_the_tree_agrees_with_the_definition_at_every_size():
    growing, leaves = tree.GrowingTree(), []
    for number in range(70):
        assert growing.root == merkle_tree_hash(leaves)
        leaves.append(str(number).encode())
        growing.append(leaves[-1])


def test_an_export_is_enough_to_check_the_root_and_every_commitment(cast):
    cast.finished(note="Fine, naïvely.")

    lines = [json.loads(line) for line in export.json_lines(in_order(Event.objects.all()), Masks())]

    assert merkle_tree_hash([rfc8785.dumps(line["event"]) for line in lines]) == verify().root
    assert [line["event"]["number"] for line in lines] == list(range(1, len(lines) + 1))
    for line in lines:
        assert line["event"]["commitments"] == {
            name: hmac.digest(
                bytes.fromhex(line["salts"][name]), rfc8785.dumps(value), "sha256"
            ).hex()
            for name, value in line["content"].items()
        }


def test_each_step_of_a_request_is_an_event_with_its_actor(cast):
    request = cast.finished(note="Go on.")

    events = Event.objects.filter(request_id=request.id)

    assert [(e.kind, e.content.get("actor"), e.fields["status"]) for e in events] == [
        ("request.submitted", "analysts", "held"),
        ("request.judged", None, "pending"),
        ("request.approved", "rita", "approved"),
        ("execution.queued", "analysts", "queued"),
        ("execution.started", None, "running"),
        ("execution.ended", None, "finished"),
        ("answer.given", None, "finished"),
    ]
    assert events[2].content["reason"] == "Go on."


def test_an_event_holds_nothing_that_might_have_to_be_erased(cast):
    session = cast.open_session("Title-x")
    request = cast.finished(
        FLAGGED + "# code-x", b"output-x", {"name-x": b"1"}, note="note-x", session=session
    )

    bodies = b"".join(Event.objects.values_list("body", flat=True)).decode()

    assert "-x" not in bodies
    assert "rita" not in bodies
    assert request.verdict.digest not in bodies
    assert request.execution.output_sha256 not in bodies


@pytest.mark.parametrize(
    "change", [lambda rows: rows.update(kind="x"), lambda rows: rows._raw_delete("default")]
)
def test_the_database_refuses_to_change_an_event(cast, change):
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        change(Event.objects.all())


@pytest.mark.parametrize(("rowid", "number"), [("NULL", "number"), ("rowid", "number + 1000")])
def test_sqlite_refuses_to_replace_an_event(rowid, number):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE approvals_event (number bigint PRIMARY KEY, kind text)")
    for statement in import_module("approvals.migrations.0002_append_only_events").SQL["sqlite"]:
        database.execute(statement)
    database.execute("INSERT INTO approvals_event VALUES (1, 'true'), (2, 'true')")

    with closing(database), pytest.raises(sqlite3.IntegrityError, match="append-only"):
        database.execute(
            "REPLACE INTO approvals_event (rowid, number, kind)"
            f" SELECT {rowid}, {number}, 'forged' FROM approvals_event"
        )


def test_the_csv_export_has_a_row_for_each_event_and_no_formula(cast):
    cast.rejected(reason='=HYPERLINK("x")\n拒否')

    text = "".join(export.csv_lines(in_order(Event.objects.all()), Masks()))
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))

    assert len(rows) == Event.objects.count()
    assert json.loads(rows[-1]["details"])["reason"] == '=HYPERLINK("x")\n拒否'
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_assumes(separator):
    texts = ["=1+1", " \t@SUM(1)", "a;=1+1", "a\n-1+1", 'a;"+1', "＝1", "\r=1"]

    text = "".join(export.csv_table(["n", "text"], [{"n": 1, "text": each} for each in texts]))

    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@＝"))]


def test_an_event_of_an_undeclared_kind_is_refused_with_the_change_that_it_records(cast):
    before = Event.objects.count()

    @writing()
    def rename():
        Team.objects.filter(id=cast.team.id).update(name="renamed")
        record(Entry(kind="team.renamed", team=cast.team.id))

    with pytest.raises(ValueError, match=r"team\.renamed"):
        rename()

    assert Event.objects.count() == before
    assert Team.objects.get(id=cast.team.id).name == "default"
