"""What a request's page shows of its reviewers."""

import re
import uuid
from datetime import timedelta

from django.utils import timezone

from approvals.actions import comments, people, presence, processes
from approvals.models import Event, WebProcess
from approvals.queries.access import System

SECURITY = '[groups]\nsecurity = ["rita"]\n[routes]\nnetwork = "security"\n'
CARD = "4111 1111 1111 1111"


def page(client, user, request):
    client.force_login(user)
    return client.get(f"/requests/{request.id}/").text


def test_a_comment_is_masked_and_stays_text(cast, client):
    request = cast.submit()
    client.force_login(cast.raj)

    answer = client.post(f"/requests/{request.id}/comment", {"comment": f"<i>Card</i> {CARD}"})

    for shown in (answer.text, page(client, cast.otto, request)):
        assert "&lt;i&gt;Card&lt;/i&gt; [" in shown
        assert CARD not in shown
        assert ">1 comment<" in shown


def test_only_a_reviewer_has_the_box(cast, client):
    request = cast.submit()

    assert 'name="comment"' in page(client, cast.raj, request)
    assert 'name="comment"' not in page(client, cast.otto, request)


def test_the_form_is_drawn_again_only_for_its_own_comment(cast, client):
    def form():
        return re.search(r'id="discussion-.*', page(client, cast.rita, request))[0]

    request = cast.submit()
    before = form()

    comments.comment(request, cast.raj, "Whose host is that?")
    refused = client.post(f"/requests/{request.id}/hand-over", {"comment": "Yours."})
    assert (refused.status_code, form()) == (400, before)
    assert "Choose the colleague" in refused.text

    comments.comment(request, cast.rita, "Ours.")
    assert form() != before


def test_the_page_says_whom_a_request_is_for(cast, client):
    cast.use_policy(SECURITY)
    request = cast.submit()
    shown = page(client, cast.raj, request)
    assert "For security" in shown
    assert "Only a member can approve it" in shown

    client.post(f"/requests/{request.id}/hand-over", {"colleague": "rita"})
    assert "Handed to rita" in page(client, cast.ada, request)
    assert "Handed to you" in page(client, cast.rita, request)

    people.set_active(cast.rita, False, System.OPERATOR)
    assert "Nobody in security can review this</strong>" in page(client, cast.otto, request)


def test_others_are_named_once_until_their_last_tab_closes(cast, client):
    request = cast.submit()
    for socket, user in {"a": cast.raj, "b": cast.raj, "c": cast.ada, "d": cast.rita}.items():
        presence.arrive(request.id, user, socket)
    assert "Also here: ada, raj<" in page(client, cast.rita, request)
    events = Event.objects.count()

    presence.leave(request.id, "a")
    presence.leave(request.id, "c")

    assert Event.objects.count() == events
    assert "Also here: raj<" in page(client, cast.rita, request)


def test_the_viewers_of_a_process_that_died_go_with_its_lease(cast, client):
    request, alive, dead = cast.submit(), uuid.uuid4(), uuid.uuid4()
    for process, user in {alive: cast.ada, dead: cast.raj}.items():
        processes.renew_web_lease(process)
        presence.arrive(request.id, user, f"specific.{process.hex}!tab")
    WebProcess.objects.filter(id=dead).update(renewed_at=timezone.now() - timedelta(hours=1))

    processes.clear_away_the_dead()
    assert "Also here: ada<" in page(client, cast.rita, request)

    processes.recover()
    assert "Also here" not in page(client, cast.rita, request)
