"""An auditor verifies the record from the Integrity page."""

import html
import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings as configured
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from django.utils import timezone
from django.utils.html import strip_tags

from approvals import limits
from approvals.actions import checkpoints, indexing, people, tasks, verifications
from approvals.actions.verifications import Kept
from approvals.audit.damage import ELSEWHERE
from approvals.audit.keys import Signer
from approvals.files.store import TeamFiles
from approvals.models import Content, Role, SearchEntry, Task, Token, Verification
from approvals.queries.access import System
from mayrun_verify.notes import TreeHead
from tests.rig.authority import Authority
from tests.rig.evidence import history, rewrite, unguarded
from tests.rig.tasks import start, work

PAGE = "/audit/integrity/"


@pytest.fixture
def otto(cast, client):
    client.force_login(cast.otto)
    return client


def text_of(page):
    return " ".join(html.unescape(strip_tags(page.text)).split())


def ask(client, notes=(), trusted=""):
    files = [SimpleUploadedFile("kept.checkpoint", note) for note in notes]
    return client.post(f"{PAGE}verify", {"checkpoints": files, "trusted": trusted})


def verified(client, *given, **options):
    assert ask(client, *given, **options).status_code == 302
    work(Task.objects.get(state="waiting"))
    return text_of(client.get(PAGE))


def test_it_shows_progress_and_then_what_was_checked(cast, otto):
    cast.finished()
    kept = checkpoints.sign()
    ask(otto, [kept.note.encode()] * 2, str(Signer.load().public_key))
    task, seen = Task.objects.get(), []
    assert "Waiting for its turn" in text_of(otto.get(PAGE))

    def look(subject, done, total):
        Task.objects.update(subject=subject, done=done, total=total)
        seen.append(text_of(otto.get(f"/audit/tasks/{task.id}")))

    work(task, look)

    page = text_of(otto.get(PAGE))
    assert "Checking requests: 100%" in seen
    assert otto.get(f"/audit/tasks/{task.id}")["HX-Refresh"] == "true"
    assert f"found the record intact. All {kept.size} events" in page
    assert "by your key covers all of them. The record agrees with all 2 checkpoints" in page
    assert "✓ Verified on" in page


def test_a_kept_checkpoint_catches_a_rewrite_by_the_keys_holder(cast, otto):
    cast.finished()
    kept = checkpoints.sign()
    with unguarded():
        rewrite(history()[:-1], carefully=True)

        page = verified(otto, [kept.note.encode()])

    assert f"The checkpoint kept.checkpoint vouches for {kept.size} events" in page
    assert "✕ Damage found" in page


def test_a_checkpoint_of_ones_own_making_alarms_nobody_else(cast, otto):
    checkpoints.sign()
    forger = Signer.new()
    text = TreeHead(forger.origin, 3, bytes(32)).text
    note = f"{text}\n{forger.signature_line(text)}"

    page = verified(otto, [note.encode()], str(forger.public_key))

    assert "signed another history" in page
    assert not Verification.objects.exists()


@pytest.mark.parametrize(
    ("days_ago", "told"), [(0, "time stamps cover all of them"), (1, "an authority had stamped it")]
)
def test_times_are_checked_against_the_stamps_that_were_kept(cast, otto, tmp_path, days_ago, told):
    authority, note = Authority(tmp_path / "authority"), checkpoints.sign().note
    stamp = authority.stamp(note, at=timezone.now() - timedelta(days=days_ago))

    def post(*roots):
        kept = {"a.checkpoint": note.encode(), "a.checkpoint.tsr": stamp}
        files = [SimpleUploadedFile(*each) for each in kept.items()]
        given = [SimpleUploadedFile("root.pem", root) for root in roots]
        return otto.post(f"{PAGE}verify", {"checkpoints": files, "authority": given})

    assert "root certificate too" in post().text
    assert "root.pem holds no certificate" in post(b"hello").text
    post(authority.root.read_bytes())
    work(Task.objects.get())

    assert told in text_of(otto.get(PAGE))
    assert not Verification.objects.filter(events=None).exists()


def _alter_code(request):
    Content.objects.filter(event__request_id=request.id, name="code").update(value=b"[]")


def _lose_output(request):
    TeamFiles(request.team_id).delete(request.execution.output_sha256)


def _hide_from_search(request):
    indexing.catch_up()
    SearchEntry.objects.filter(request=request).update(agent="another")


@pytest.mark.parametrize(
    ("harm", "told"),
    [
        (_alter_code, "its content 'code' was altered"),
        (_lose_output, "is altered or missing"),
        (_hide_from_search, "Ask the operator to build the search index again"),
    ],
)
def test_damage_is_named_only_to_its_own_team(cast, client, caplog, harm, told):
    request = cast.finished()
    pages = {}
    with unguarded():
        harm(request)
        for user in (cast.otto, cast.outsider):
            client.force_login(user)
            pages[user.name] = verified(client)

    assert told in pages["otto"]
    assert ELSEWHERE in pages["outsider"]
    for private in (told, request.id, request.session_id, request.execution.output_sha256):
        assert str(private) not in pages["outsider"]
    assert caplog.text.count("found damage") == 2


def test_an_event_that_no_row_agrees_with_is_named_to_its_own_team(cast, client):
    Token.objects.filter(team=cast.team).update(name="renamed")
    client.force_login(cast.otto)

    assert re.search(r"The token that event \d+ created was changed", verified(client))


def test_a_result_is_hidden_from_one_who_left_the_team(cast, client):
    people.set_role(cast.otto, cast.other_team, Role.AUDITOR, System.OPERATOR)
    client.force_login(cast.otto)
    _lose_output(request := cast.finished())
    assert str(request.session_id) in verified(client)

    people.set_role(cast.otto, cast.team, Role.REVIEWER, System.OPERATOR)

    assert str(request.session_id) not in client.get(PAGE).text


def test_damage_that_is_of_no_known_kind_names_nothing(cast, client):
    Token.objects.update(name="renamed")
    client.force_login(cast.outsider)

    page = verified(client)

    assert ELSEWHERE in page
    assert "renamed" not in page


def test_bad_input_is_explained_and_says_nothing_of_the_record(cast, otto, tmp_path):
    checkpoints.sign()
    (key_file := tmp_path / "key").write_text(str(Signer.load().public_key))
    too_many = [b"x"] * (configured.DATA_UPLOAD_MAX_NUMBER_FILES + 1)

    assert "not a public key" in ask(otto, trusted=str(key_file)).text
    odd_key = replace(Signer.load().public_key, name="a\0b")
    assert "not a public key" in ask(otto, trusted=str(odd_key)).text
    assert "is not a checkpoint" in ask(otto, [b"PK\3\4\0"]).text
    assert "is over 64 KiB" in ask(otto, [b"x" * (limits.KEPT_FILE_BYTES + 1)]).text
    assert "100 files at most" in ask(otto, too_many).text
    assert not Task.objects.exists()
    assert "kept.checkpoint cannot be believed" in verified(otto, [b"\xff hello"])
    assert "none of your keys" in verified(otto, trusted=str(Signer.new().public_key))
    assert not Verification.objects.exists()


def test_only_what_was_given_last_is_kept(cast):
    for note in ("first", "second"):
        tasks.cancel(verifications.ask(cast.otto, Kept({"a": note})))

    assert "first" not in str(list(Task.objects.values_list("asked")))


def test_one_runs_at_a_time(cast, otto):
    ask(otto)
    assert ask(otto).status_code == 409
    first, second = start(Task.objects.get()), verifications.ask(cast.outsider, Kept())

    otto.post(f"{PAGE}cancel")
    assert start(second) is None
    tasks.release(first)

    assert work(second).state == "done"
    assert "You cancelled" in otto.get(PAGE).text


def test_each_user_can_start_only_so_many_in_an_hour(cast, otto):
    for _ in range(limits.VERIFICATIONS_AN_HOUR):
        tasks.cancel(verifications.ask(cast.otto, Kept()))

    refused = ask(otto)
    Task.objects.update(asked_at=F("asked_at") - timedelta(hours=1))

    assert (refused.status_code, "Try again in 60 min" in refused.text) == (429, True)
    assert ask(otto).status_code == 302


def test_the_console_verifies_itself_once_in_each_period(cast, settings, monkeypatch):
    verifications.ask_if_due()
    assert not Task.objects.exists()

    tomorrow = timezone.now() + timedelta(hours=settings.MAYRUN_VERIFY_HOURS)
    monkeypatch.setattr(timezone, "now", lambda: tomorrow)
    verifications.ask_if_due()
    verifications.ask_if_due()
    work(Task.objects.get())

    assert Verification.objects.get().events


def test_no_page_of_the_audit_trail_asks_for_a_shell(cast, otto):
    templates = (Path(__file__).parents[2] / "templates/audit").glob("*.html")
    pages = {each.name: each.read_text() for each in templates} | {"queue": otto.get("/").text}

    assert [name for name, text in pages.items() if re.search(r"\bmayrun [a-z]", text)] == []


def test_two_time_stamps_with_one_name_are_refused(otto):
    files = [SimpleUploadedFile("a.checkpoint.tsr", each) for each in (b"one", b"other")]

    assert "Two different time stamps" in otto.post(f"{PAGE}verify", {"checkpoints": files}).text
