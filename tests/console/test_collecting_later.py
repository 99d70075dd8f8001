"""What reviewers are shown of a request whose agent will come back for it."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.actions import decisions, submissions
from approvals.models import Request
from console.pages import activity, inbox
from console.pages.inbox import Inbox, Tab
from console.pages.request_view import RequestView
from console.sockets import queue
from console.sockets.queue import Place, changes_to
from console.templatetags.mayrun import countdown
from tests.console.test_rows import DELETING, EMPTYING, FILES, leave, words_of
from tests.rig.cast import FLAGGED, fresh


def left(cast, code=FLAGGED, *, keyed=True):
    cast.with_inputs(FILES, title="Month end", keyed=keyed)
    leave(request := cast.submit(code))
    return fresh(request)


def approve(cast, request):
    decisions.approve(request, cast.rita, request.verdict.digest)
    return fresh(request)


@pytest.fixture
def html(cast, client):
    client.force_login(cast.rita)
    return lambda path: client.get(path).text


@pytest.fixture
def pane(html):
    return lambda request: words_of(html(f"/requests/{request.id}/").partition('id="pane"')[2])


@pytest.fixture
def rows(html):
    def rows(path="/"):
        found = re.findall(r'<li (?:id="row-|data-row=")([^"]+)"[^>]*>(.*?)</li>', html(path), re.S)
        return {each: words_of(row) for each, row in found}

    return rows


def test_at_both_gates_an_absent_agent_is_said_to_collect_later(cast, pane, rows):
    pending = left(cast)
    held = cast.finish(left(cast, EMPTYING), files={"raw.csv": b""})
    leave(held)
    assert held.status == "awaiting_release"

    for request in (pending, held):
        assert re.search(r"Collects later .* 2[34] h left", rows()[str(request.id)])
        assert "Collects later" in rows("/now/")[str(request.session_id)]
        assert "The agent will collect it later" in pane(request)
        assert "not connected" not in pane(request)
    assert "An approval waits up to 24 h" in pane(pending)
    assert "kept for the agent to collect" in pane(held)


def test_an_agent_with_no_key_is_still_away(cast, pane, rows):
    request = left(cast, keyed=False)

    assert "Agent away" in rows()[str(request.id)]
    assert "The agent is not connected" in pane(request)
    assert "collect" not in pane(request)


def test_a_nights_requests_hide_no_agent_that_waits_now_and_come_before_the_gone(
    cast, rows, monkeypatch
):
    gone, later = left(cast, "import ssl", keyed=False), left(cast, DELETING)
    waiting = cast.submit(session=cast.open_session())

    assert list(rows()) == [str(each.id) for each in (waiting, later, gone)]
    assert list(rows("/?order=worst")) == [str(each.id) for each in (later, waiting, gone)]
    monkeypatch.setattr(inbox, "MAX_ROWS", 1)
    assert list(rows()) == [str(waiting.id)]


def test_a_group_opens_a_member_that_can_still_run_and_tells_its_members_apart(cast, pane, rows):
    gone, later = left(cast, keyed=False), left(cast)

    assert list(rows()) == [str(later.id)]
    assert "Collects later" in pane(gone)
    assert "Agent away" in pane(later)


def test_an_approval_says_that_nothing_ran_and_can_be_taken_back(cast, client, pane, rows):
    request, other = approve(cast, left(cast)), cast.rejected(session=cast.open_session())

    by = f"{timezone.localtime(request.deadline):%-d %b, %H:%M}"
    assert re.search(
        rf"It has not run\. It runs if the agent comes back by \w+ {by}", pane(request)
    )
    assert "Take back" in pane(request)
    assert rows() == {}
    assert str(request.id) not in rows("/now/")
    assert "Approved, yet to run" in rows("/now/")[str(request.session_id)]
    assert str(other.id) in rows("/history/")
    assert list(rows("/history/?status=approved")) == [str(request.id)]

    client.post(f"/requests/{request.id}/stop")

    assert fresh(request).status == "withdrawn"
    assert rows("/history/?status=approved") == {}


def test_on_now_approvals_that_wait_do_not_push_out_a_busy_session(cast, rows, monkeypatch):
    monkeypatch.setattr(activity, "MAX_ROWS", 1)
    busy = cast.submit()
    approve(cast, left(cast))

    assert list(rows("/now/")) == [str(busy.session_id)]


def test_open_pages_learn_that_an_answer_was_collected(cast, pane, rows):
    request = cast.finish(left(cast))
    leave(request)
    assert "The agent has not collected its answer" in pane(request)
    assert "1 answer not collected" in rows("/now/")[str(request.session_id)]
    (row,), shown = changes_to(Inbox([cast.team], Tab.HISTORY, {}), {request.id: Place()})
    assert "Not collected" in row
    before = RequestView(fresh(request), cast.rita).versions["decision"]

    submissions.collect(request)

    assert "The agent collected its answer at" in pane(request)
    assert RequestView(fresh(request), cast.rita).versions["decision"] != before
    (row,), _ = changes_to(Inbox([cast.team], Tab.HISTORY, {}), shown)
    assert "Not collected" not in row


def test_yesterdays_decision_has_its_day(cast, pane):
    request, yesterday = approve(cast, left(cast)), timezone.localtime() - timedelta(days=1)
    request.decisions.update(decided_at=yesterday)

    assert f"Approved by rita at {yesterday:%H:%M:%S on %-d %b}" in pane(request)


def test_no_page_shows_a_key(cast, html):
    request = left(cast)
    Request.objects.filter(id=request.id).update(key="call-7-of-the-agent")
    cast.finish(fresh(request))

    page = f"/requests/{request.id}/"
    for path in ("/history/", "/now/", page, f"{page}record", f"/sessions/{cast.session.id}/"):
        assert "Month end" in (text := html(path))
        assert "call-7" not in text
        assert cast.session.key not in text


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(900, "15:00"), (5400, "90 min"), (86400, "24 h"), (30 * 86400, "30 days")],
)
def test_a_long_countdown_is_in_a_larger_unit(seconds, shown):
    assert words_of(countdown(timezone.now() + timedelta(seconds=seconds + 0.4))) == shown


def test_approvals_that_wait_leave_room_for_new_rows_on_an_open_page(cast, monkeypatch):
    monkeypatch.setattr(queue, "MAX_ROWS", 1)
    monkeypatch.setattr(queue, "MOST_ROWS_KEPT", 3)
    shown = {}
    for number in range(5):
        request = left(cast, f"import socket  # {number}")
        _, shown = changes_to(Inbox([cast.team], Tab.WAITING, {}), shown)
        assert request.id in shown
        approve(cast, request)
        _, shown = changes_to(Inbox([cast.team], Tab.WAITING, {}), shown)
