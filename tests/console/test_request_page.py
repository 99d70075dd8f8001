from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.actions import erasure, sessions, teams
from approvals.queries.access import System


def test_a_filter_that_hides_what_waits_does_not_say_that_all_is_clear(cast, client):
    cast.submit()
    client.force_login(cast.rita)

    shown = client.get("/?finding=install").text

    assert ("Nothing matches" in shown, "All clear" in shown) == (True, False)


def test_the_page_says_why_code_cannot_be_rehearsed(cast, client):
    page = f"/requests/{cast.submit().id}/"
    client.force_login(cast.rita)
    assert "cannot be rehearsed" not in client.get(page).text

    teams.pause(cast.team, System.OPERATOR)

    assert "It cannot be rehearsed. The team is paused." in client.get(page).text


def test_a_download_is_listed_under_its_session(cast, client):
    request = cast.finished()
    client.force_login(cast.otto)
    client.get(f"/requests/{request.id}/output")

    assert "<bdi>Sales</bdi>" in client.get("/audit/events/?kind=file.downloaded").text


def test_a_timeline_offers_erasure_until_the_session_is_erased(cast, client):
    cast.finished()
    sessions.leave(cast.session)
    page = f"/sessions/{cast.session.id}/"
    client.force_login(cast.ada)
    assert f"{page}erase" in client.get(page).text

    erasure.erase(cast.session, None, "Asked for.", cast.ada)

    shown = client.get(page).text
    assert (f"{page}erase" in shown, "Its content was erased." in shown) == (False, True)


def test_a_longer_queue_takes_no_more_queries(cast, client):
    def queries():
        with CaptureQueriesContext(connection) as made:
            client.get("/")
        return len(made)

    cast.submit()
    cast.submit(session=cast.open_session())
    client.force_login(cast.rita)
    with_two = queries()
    for _ in range(5):
        cast.submit(session=cast.open_session())

    assert queries() == with_two


def test_only_unusual_facts_of_the_sandbox_are_unfolded_except_on_the_record(cast, client):
    request = cast.submit(session=cast.open_session(timeout=300))
    client.force_login(cast.otto)

    in_view, folded = client.get(f"/requests/{request.id}/").text.split('<details class="usual">')
    record = client.get(f"/requests/{request.id}/record").text

    assert ("300 s" in in_view, "<dt>Memory" in in_view) == (True, False)
    assert "<dt>Memory" in folded
    assert ("300 s" in record, "<dt>Memory" in record, '"usual"' in record) == (True, True, False)


def test_no_success_is_shown_beside_undecided_code(cast, client):
    ran = cast.finished()
    client.force_login(cast.rita)

    page = client.get(f"/requests/{cast.submit().id}/", headers={"HX-Request": "true"}).text

    assert ("Since the last attempt" in page, "Succeeded" in page) == (True, False)
    assert "Succeeded" in client.get(f"/requests/{ran.id}/", headers={"HX-Request": "true"}).text
