"""The way of a workbook from a click to a table. These tests play the runner's part."""

import re
import uuid
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags

from approvals.actions import decisions, erasure, previews, processes, rehearsals, sessions
from approvals.audit.verify import verify
from approvals.files.store import TeamFiles
from approvals.models import AllowedProfile, Event, EventKind, FilePreview, Runner
from sandbox.jobs import Ending, Outcome
from sandbox.sheets import CELL_LENGTH, Problem, Reading, Sheet
from tests.rig.cast import fresh
from tests.rig.values import CARD, placeholders

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse")

BOOK = b"PK\x03\x04\0\0"
ROWS = [["city", "units"], ["Timbuktu", "3"]]


def sheet(rows=ROWS, name="Sales", is_hidden=False, more_rows=0):
    return Sheet(name=name, is_hidden=is_hidden, rows=rows, more_rows=more_rows, more_columns=0)


class Viewer:
    def __init__(self, cast, client):
        self.cast, self.client = cast, client
        cast.with_inputs({"book.xlsx": BOOK})
        self.request = cast.submit()
        self.url = f"/requests/{self.request.id}/workspace/0"
        client.force_login(cast.rita)

    def click(self, query=""):
        return self.client.get(self.url + query, headers={"HX-Request": "true"})

    def poll(self):
        return self.click("?waiting")

    def start(self):
        self.click()
        return previews.start_next(self.cast.runner_id).preview.id

    def read_as(self, *sheets, **rest):
        previews.finish(self.start(), Reading(sheets=list(sheets), **rest))
        return self.poll().text

    def erase(self):
        decisions.reject(self.request, self.cast.rita, self.request.verdict.digest, "No.")
        sessions.leave(self.cast.session)
        erasure.erase(fresh(self.cast.session), None, "Asked for.", self.cast.ada)


@pytest.fixture
def viewer(cast, client):
    return Viewer(cast, client)


def age(**by):
    FilePreview.objects.update(asked_at=timezone.now() - timedelta(**by))


def test_the_sheet_says_that_it_is_working_and_then_has_the_table(viewer):
    assert "Reading it in a sandbox" in viewer.click().text
    assert viewer.poll().status_code == 204

    shown = viewer.read_as(sheet(more_rows=61_203))

    assert "<td>Timbuktu</td>" in shown
    assert "First 1 of 61,204 rows" in shown
    assert "<td>Timbuktu</td>" in viewer.click().text


def test_a_hidden_sheet_is_shown_and_marked(viewer):
    shown = viewer.read_as(sheet(), sheet([["Send it away"]], "Notes", is_hidden=True))

    assert "Notes Hidden" in strip_tags(shown)
    assert "Sales Hidden" not in strip_tags(shown)
    assert "Send it away" in shown


def test_cells_and_names_stay_text(viewer):
    shown = viewer.read_as(sheet([["<b>a"], ["<b>b\u202e\0"]], '"><b>c'))

    assert "<b>" not in shown
    assert "⟨U+202E⟩" in shown


def test_a_sheet_is_masked_as_its_csv_is(viewer, cast):
    rows = [["Accounts"], ["note", "account_number", "n"], [f"a, {CARD}", "50100200300417", "1"]]
    saved = f'Accounts,,\nnote,account_number,n\n"a, {CARD}",50100200300417,1\n'
    made = cast.finish(viewer.request, files={"book.csv": saved.encode()})
    as_csv = viewer.client.get(f"/requests/{made.id}/changes/0", headers={"HX-Request": "true"})

    shown = viewer.read_as(sheet(rows))

    assert placeholders(shown) == placeholders(as_csv.text)
    assert len(placeholders(shown)) == 2


def test_a_sheets_name_and_the_half_of_a_value_in_a_long_cell_are_not_shown(viewer):
    cut = f"{'word ' * CELL_LENGTH}{CARD[:15]}"[-CELL_LENGTH:]

    assert CARD[:15] not in viewer.read_as(sheet([["note"], [cut]], CARD))


def test_a_preview_changes_nobodys_right_to_download_and_says_what_a_download_has(viewer):
    assert viewer.client.get(viewer.url).status_code == 200

    shown = viewer.read_as(sheet([["card"], [CARD]]))

    assert "A download is not masked" in shown
    assert viewer.client.get(viewer.url).status_code == 200


def test_waiting_does_not_fetch_the_file_again(viewer, cast):
    """From a bucket, each look at it is a whole download."""
    viewer.click()
    TeamFiles(cast.team.id).delete(viewer.request.verdict.workspace.manifest.files[0].sha256)

    assert viewer.poll().status_code == 204


@pytest.mark.parametrize(
    "cell",
    [
        "a, password=hunter2hunter2",
        'password: "hunter2, hunter2',
        "a, postgres://ann:hunter2hunter2@db",
        "a, -----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQ",
    ],
)
@pytest.mark.parametrize("header", ["note", "password"])
def test_masking_moves_no_cell(viewer, header, cell):
    shown = viewer.read_as(sheet([[header, "city"], [cell, "Pune"], ["b", "Timbuktu"]]))

    assert re.findall(r"<tr><td>[^<]*</td><td>(\w+)</td></tr>", shown) == ["Pune", "Timbuktu"]


def test_a_preview_is_one_download_on_the_record(viewer):
    viewer.read_as(sheet())

    assert Event.objects.filter(kind=EventKind.FILE_DOWNLOADED).count() == 1
    assert verify().events == Event.objects.count()


def test_another_team_can_neither_ask_nor_read(viewer, cast):
    viewer.read_as(sheet())
    viewer.client.force_login(cast.outsider)

    assert (viewer.click().status_code, viewer.poll().status_code) == (404, 404)


def test_a_file_that_a_run_made_has_a_preview(viewer, cast):
    cast.finish(viewer.request, files={"out.parquet": b"PAR1\0"})
    viewer.url = f"/requests/{viewer.request.id}/changes/0"

    assert "Timbuktu" in viewer.read_as(sheet(name=""))


def test_a_file_of_a_held_result_has_a_preview(viewer, cast):
    held = cast.finish(viewer.request, files={"book.xlsx": BOOK + b"changed"})
    viewer.url = f"/requests/{held.id}/changes/0"

    assert held.status == "awaiting_release"
    assert "Timbuktu" in viewer.read_as(sheet())


def test_a_file_of_a_rehearsal_has_a_preview(viewer, cast):
    rehearsals.rehearse(viewer.request, cast.rita, viewer.request.verdict.digest)
    rehearsal = viewer.request.rehearsals.get()
    made = cast.changed(viewer.request.verdict.workspace.manifest, {"trial.xls": b"\0"})
    rehearsals.finish(rehearsal.id, Outcome(Ending.FINISHED, 0, b"", made))
    viewer.url = reverse("change", args=[viewer.request.id, rehearsal.id, 0])

    assert "Timbuktu" in viewer.read_as(sheet())


def test_text_under_a_workbooks_name_needs_no_sandbox(viewer, cast):
    cast.finish(viewer.request, files={"export.xls": b"city\tunits\nPune\t3\n"})
    viewer.url = f"/requests/{viewer.request.id}/changes/0"

    assert "Pune" in viewer.click().text


@pytest.mark.parametrize("problem", Problem)
def test_each_problem_is_explained_and_the_download_offered(viewer, problem):
    assert "Download it</a>" in viewer.read_as(problem=problem)


def test_with_no_runner_it_says_so_at_once(viewer):
    Runner.objects.all().delete()

    assert "No runner is up" in viewer.click().text


def test_a_runner_that_dies_is_noticed_and_another_can_try(viewer, cast):
    viewer.start()
    Runner.objects.all().delete()
    assert "The runner stopped" in viewer.poll().text

    cast.runner_id = uuid.uuid4()
    processes.renew_runner_lease(cast.runner_id)
    cast.publish_image("sha256:second")

    assert "Timbuktu" in viewer.read_as(sheet())


def test_nobody_waits_for_ever(viewer, cast):
    viewer.click()
    age(seconds=91)

    assert "within 90 seconds" in viewer.poll().text
    assert previews.start_next(cast.runner_id) is None


def test_a_file_is_read_by_one_runner(viewer, cast):
    viewer.start()
    viewer.click()

    assert previews.start_next(cast.runner_id) is None


def test_no_file_is_read_where_a_wall_is_missing_even_if_that_is_waived(viewer, cast):
    viewer.click()
    AllowedProfile.objects.update(waived_walls=["memory"])
    cast.publish_image("sha256:second", holds=False)

    assert previews.start_next(cast.runner_id) is None
    assert "where every wall holds" in viewer.poll().text
    assert "where every wall holds" in viewer.click().text


def test_a_team_can_have_only_so_many_files_waiting(viewer, cast):
    for entry in cast.files({f"{n}.xlsx": BOOK + bytes([n]) for n in range(10)}).files:
        assert not previews.ask(viewer.request, entry).failure

    assert "waiting to be read already" in viewer.click().text


def test_what_was_read_is_deleted_after_ten_minutes(viewer):
    viewer.read_as(sheet())
    previews.delete_old()
    assert FilePreview.objects.exists()

    age(minutes=10)
    previews.delete_old()

    assert not FilePreview.objects.exists()


def test_erasure_takes_a_preview_and_a_late_answer_does_not_bring_it_back(viewer, cast):
    entry, started = viewer.request.verdict.workspace.manifest.files[0], viewer.start()

    viewer.erase()
    previews.finish(started, Reading(sheets=[sheet()]))
    previews.ask(viewer.request, entry)

    assert not FilePreview.objects.exists()
    assert verify().events == Event.objects.count()
