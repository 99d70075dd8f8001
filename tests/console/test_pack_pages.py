"""Packs that are made in the background: their pages, their API, and how they end."""

import errno
import hashlib
import html
import io
import uuid
import zipfile
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db.models import F
from django.test import Client

from approvals import limits
from approvals.actions import (
    checkpoints,
    erasure,
    people,
    processes,
    scrubbing,
    sessions,
    stored_packs,
    tasks,
    tokens,
)
from approvals.audit.keys import Signer
from approvals.audit.verify import verify
from approvals.errors import Conflict
from approvals.files.packs import PackFile
from approvals.models import Event, Role, Task, Token
from approvals.queries.access import System
from approvals.search.lookup import Search
from approvals.workers.tasks import BUSY_SECONDS, IDLE_SECONDS, TaskRunner, carry_out
from approvals.workers.upkeep import Upkeep
from mayrun_verify import claims
from mayrun_verify.command import main as mayrun_verify
from tests.rig.cast import fresh
from tests.rig.evidence import everything_stored
from tests.rig.tasks import start, work

STORING = "parts of the file"


@pytest.fixture
def otto(cast, client, monkeypatch):
    monkeypatch.setattr(stored_packs, "PART_BYTES", 8192)
    cast.with_inputs({"upi.csv": b"1"})
    cast.finished()
    client.force_login(cast.otto)
    return client


@pytest.fixture
def stored(cast, settings):
    return lambda: list(settings.MEDIA_ROOT.glob("packs/*"))


def ask(client, query=""):
    answer = client.post(f"/audit/packs/new?{query}")
    assert answer.status_code == 302, answer.text
    return Task.objects.get(id=answer["Location"].split("/")[-2])


def page_of(client, task):
    return html.unescape(client.get(f"/audit/packs/{task.id}/").text)


@async_to_sync
async def body_of(response):
    return b"".join([chunk async for chunk in response.streaming_content])


def erase_something(cast):
    sessions.leave(cast.session)
    erasure.erase(fresh(cast.session), None, "Asked to.", cast.ada)


def test_a_search_becomes_a_pack_that_the_pages_own_line_verifies(
    cast, otto, tmp_path, monkeypatch
):
    otto.cookies["mayrun_zone"] = "Asia/Kolkata"
    task = ask(otto, "file=upi.csv&since=2020-01-01&before=7")
    assert "What it will not prove" in (page := page_of(otto, task))
    assert claims.proves(claims.Scope.FILE)[0] in page
    assert otto.get(f"/audit/packs/{task.id}/file").status_code == 409

    task = work(task)
    signer = Signer.load().public_key
    checkpoints.rotate_key()

    page = otto.get(f"/audit/packs/{task.id}/")
    pack = page.context["pack"]
    key = body_of(otto.get(f"/audit/integrity/keys/{pack.key_event.number}"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / pack.file_name).write_bytes(body_of(otto.get(f"/audit/packs/{task.id}/file")))
    (tmp_path / "mayrun.pub").write_bytes(key)
    line = page.text.partition(">mayrun-verify ")[2].partition("<")[0]
    assert task.parts > 1
    assert key.decode() == f"{signer}\n"
    assert mayrun_verify(line.split()) == 0
    assert b"Asia/Kolkata" in zipfile.ZipFile(pack.file_name).read("report.html")
    assert "From 1 Jan 2020" in page.text
    assert "1 request," in otto.get("/audit/packs/").text
    assert Event.objects.get(kind="pack.downloaded").fields["actor"]["id"] == cast.otto.id
    verify()


def test_a_packs_page_says_when_it_is_not_proven_complete(cast, otto):
    assert "Not proven complete" not in page_of(otto, work(ask(otto, "file=upi.csv")))
    erase_something(cast)

    assert "Not proven complete" in page_of(otto, work(ask(otto, "file=upi.csv")))


def test_a_token_asks_polls_and_downloads(cast, otto, stored):
    secret = tokens.create("siem", cast.team, System.OPERATOR, Token.Role.AUDITOR)
    api = Client(headers={"Authorization": f"Bearer {secret}"})

    def post(**filters):
        return api.post("/api/v1/packs", filters, content_type="application/json")

    asked = post(q="socket").json()
    assert (asked["final"], post(q="socket").json()["id"]) == (False, asked["id"])
    assert post(flie="upi.csv").status_code == post(outcome="?").status_code == 400
    work(Task.objects.get())

    (pack,) = api.get("/api/v1/packs").json()["packs"]
    content = body_of(api.get(f"/api/v1/packs/{pack['id']}/file"))
    assert (pack["status"], pack["requests"], pack["size"]) == ("done", 1, len(content))
    assert pack["sha256"] == hashlib.sha256(content).hexdigest()
    assert pack["does_not_prove"] == claims.does_not_prove(claims.Scope.SEARCH)
    assert "requests.csv" in zipfile.ZipFile(io.BytesIO(content)).namelist()
    assert api.delete(f"/api/v1/packs/{pack['id']}").json()["status"] == "deleted"
    assert (scrubbing.scrub(), stored()) == (True, [])


def test_a_filter_that_cannot_be_read_makes_no_wider_pack(otto):
    assert otto.post("/audit/packs/new?since=soon").status_code == 400
    assert otto.post("/audit/packs/new?team=other").status_code == 400
    assert not Task.objects.exists()


def test_rights_are_checked_when_it_is_made_and_when_it_is_downloaded(cast, otto):
    people.set_role(cast.otto, cast.other_team, Role.AUDITOR, System.OPERATOR)
    made, waiting = work(ask(otto)), ask(otto)

    people.set_role(cast.otto, cast.team, Role.REVIEWER, System.OPERATOR)

    assert otto.get(f"/audit/packs/{made.id}/file").status_code == 403
    assert "needs the role auditor" in work(waiting).problem
    assert not Event.objects.filter(kind="pack.downloaded").exists()


def test_an_erasure_deletes_the_teams_packs_and_their_searches(cast, otto, stored, settings):
    others = work(stored_packs.ask(Search(team_ids=[cast.other_team.id]), cast.outsider))
    task = work(ask(otto, "q=Asha+Rao"))

    erase_something(cast)

    assert len(stored()) == others.parts
    assert "Asha" not in everything_stored(settings)
    assert tasks.ERASED in page_of(otto, task)
    assert otto.get(f"/audit/packs/{task.id}/file").status_code == 409
    assert otto.post(f"/audit/packs/{task.id}/again").status_code == 409


def test_an_erasure_deletes_a_made_pack_before_its_process_has_ended(cast, otto, stored):
    carry_out(start(ask(otto)), lambda *_: None)
    assert stored()

    erase_something(cast)
    scrubbing.delete_released_files()

    assert stored() == []


@pytest.mark.parametrize("moment", ["first", STORING])
@pytest.mark.parametrize("end", ["cancelled", "deleted"])
def test_a_pack_that_is_stopped_midway_leaves_nothing(cast, otto, stored, moment, end):
    task = ask(otto)

    def meanwhile(subject, done, total):
        if moment in ("first", subject) and fresh(task).is_open:
            erase_something(cast) if end == "deleted" else stored_packs.discard(task)

    assert work(task, meanwhile).state == end
    scrubbing.delete_released_files()
    assert stored() == []


def test_a_pack_whose_process_died_is_made_again_but_not_for_ever(otto, stored):
    task = ask(otto)

    def die(subject, done, total):
        if subject == STORING:
            raise SystemExit

    for attempt in range(1, limits.TASK_ATTEMPTS + 1):
        with pytest.raises(SystemExit):
            carry_out(start(task), die)
        processes.clear_away_the_dead()
        assert (fresh(task).attempt, len(stored())) == (attempt, 1)
        assert start(task) is None
        scrubbing.scrub()
        assert stored() == []

    assert tasks.CUT_OFF in page_of(otto, task)
    otto.post(f"/audit/packs/{task.id}/again")
    assert work(Task.objects.get(state="waiting")).state == "done"


def test_a_process_that_was_given_up_for_dead_cannot_touch_the_next_attempt(otto, stored):
    task = ask(otto)
    made = []

    def be_overtaken(subject, done, total):
        if subject == STORING and not made:
            processes.clear_away_the_dead()
            scrubbing.scrub()
            made.append(work(task))

    carry_out(start(task), be_overtaken)

    content = body_of(otto.get(f"/audit/packs/{task.id}/file"))
    assert hashlib.sha256(content).hexdigest() == made[0].result["sha256"]
    assert len(stored()) == made[0].parts


def test_a_pack_that_a_restored_database_does_not_know_is_deleted(otto, stored, settings):
    forgotten, kept = work(ask(otto)), work(ask(otto))
    forgotten.delete()
    (settings.MEDIA_ROOT / "packs/notes-1-1").touch()

    scrubbing.delete_leftovers()

    names = {path.name.rpartition("-")[0] for path in stored()}
    assert names == {kept.file.name, "notes-1"}


def test_a_console_with_no_task_seldom_looks_for_one(otto):
    runner = TaskRunner(uuid.uuid4(), [])
    runner.tend_tasks()
    assert runner.pause() == IDLE_SECONDS

    # It waits for what an earlier attempt stored to be deleted, which wakes nobody.
    Task.objects.filter(id=ask(otto).id).update(parts=1)
    runner.tend_tasks()

    assert runner.pause() == BUSY_SECONDS


def test_a_full_disk_is_a_clear_failure(otto, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(PackFile, "save_part", refuse)

    assert "No space left on device. Tell the operator" in page_of(otto, work(ask(otto)))


def test_a_pack_whose_file_is_gone_says_so(otto):
    (task := work(ask(otto))).file.delete()

    assert stored_packs.LOST in otto.get(f"/audit/packs/{task.id}/file").text
    assert "Make it again" in page_of(otto, task)


def test_a_pack_is_kept_for_its_lifetime(otto, stored):
    work(ask(otto))

    for age, are_kept in (limits.TASK_LIFETIME - timedelta(hours=1), True), (timedelta(1), False):
        Task.objects.update(ended_at=F("ended_at") - age)
        for step in (Upkeep().erase, Upkeep().erase):
            step()
        assert (bool(stored()), Task.objects.exists()) == (are_kept, are_kept)


def test_each_user_has_limits_and_users_take_turns(cast):
    def ask_as(user):
        return stored_packs.ask(Search(team_ids=[cast.team.id], text=uuid.uuid4().hex), user)

    ottos = [ask_as(cast.otto) for _ in range(limits.OPEN_PACKS)]
    adas = ask_as(cast.ada)
    with pytest.raises(Conflict, match="Wait for one"):
        ask_as(cast.otto)
    assert [start(adas).id for _ in range(3)] == [ottos[0].id, adas.id, ottos[1].id]

    for _ in range(limits.KEPT_PACKS - limits.OPEN_PACKS):
        Task.objects.update(state="done")
        ask_as(cast.otto)
    with pytest.raises(Conflict, match="Delete one"):
        ask_as(cast.otto)
