import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.actions import decisions, erasure, rehearsals, sessions
from console.pages import activity
from console.pages.activity import Activity
from console.sockets.now import changes
from tests.rig.cast import fresh

CARD = "4111 1111 1111 1111"


@pytest.fixture
def now(cast, client):
    def now(user=cast.rita, query=""):
        client.force_login(user)
        return client.get(f"/now/{query}").text

    return now


def row_of(page, row):
    return page.partition(f'data-row="{row.id}"')[2].partition("</li>")[0]


def news(cast, shown, team=None):
    return changes(Activity([team or cast.team], {}), frozenset(), shown)


def test_a_run_shows_its_agent_its_telling_line_and_its_limit(cast, now):
    running = cast.running(
        "import os\nx = 1\nos.remove('/a')", session=cast.open_session(timeout=90)
    )
    queued = cast.queued("# Totals\nimport math\n\nprint(math.pi)")

    page = now()

    for words in ("analysts", "Sales", "os.remove(&#x27;/a&#x27;)", "of 1:30", ">Stop<"):
        assert words in row_of(page, running)
    for words in ("Queued", "print(math.pi)", ">Stop<"):
        assert words in row_of(page, queued)


def test_a_session_says_what_it_waits_for(cast, now):
    waiting, busy = (
        cast.submit(session=cast.open_session()),
        cast.running(session=cast.open_session()),
    )
    cast.submit(session=busy.session)
    rehearsals.rehearse(waiting, cast.rita, waiting.verdict.digest)
    cast.finished()

    page = now()

    assert all(each in row_of(page, waiting.session) for each in ("for a reviewer", "Rehearsing"))
    assert all(each in row_of(page, busy.session) for each in ("Running code", "1 more in line"))
    assert all(each in row_of(page, cast.session) for each in ("for its agent", "1 run<"))
    assert row_of(page, waiting) == ""


def test_an_auditor_has_no_buttons_and_an_outsider_no_rows(cast, now):
    running = cast.running()

    assert row_of(now(cast.otto), running)
    assert "hx-post" not in now(cast.otto)
    assert "data-row" not in now(cast.outsider)
    assert "data-row" not in news(cast, {running.id: "", cast.session.id: ""}, cast.other_team)[0]


def test_code_is_masked_and_stays_text(cast, now):
    cast.running(f"print('<b>', '{CARD}')", session=cast.open_session("<i>Cards"))

    for text in (now(), news(cast, {})[0]):
        assert "[card:" in text
        assert not any(each in text for each in (CARD, "<b>", "<i>"))


def test_erased_code_is_not_sent_to_a_page_that_asks_for_its_row(cast):
    finished = cast.finished("print('private')")
    sessions.leave(cast.session)
    erasure.erase(cast.session, finished, "Asked to.", cast.ada)

    row = row_of(news(cast, {finished.id: ""})[0], finished)

    assert "data-gone" in row
    assert "private" not in row


def test_stop_and_end_reach_only_their_own_row(cast, client):
    first, second, third = (cast.running(session=cast.open_session()) for _ in range(3))
    client.force_login(cast.rita)

    client.post(f"/now/requests/{first.id}/stop")
    client.post(f"/now/sessions/{second.session_id}/end")

    after = [fresh(each) for each in (first, second, third)]
    assert [each.execution.stopped_by for each in after] == ["rita", "rita", ""]
    assert [bool(each.session.ended_at) for each in after] == [False, True, False]


def test_a_stop_that_comes_too_late_says_so(cast, client):
    client.force_login(cast.rita)

    answer = client.post(f"/now/requests/{cast.finished().id}/stop")

    assert (answer.status_code, answer["Mayrun-Answer"]) == (409, "yes")
    assert "It has already ended." in answer.text


def test_only_rows_that_changed_are_sent_and_an_ended_one_once(cast):
    running, idle = cast.running(), cast.open_session()
    _, shown = news(cast, {})
    assert news(cast, shown) == ("", shown)

    decisions.stop(running, cast.rita)
    sessions.end(idle, cast.rita)
    sent, shown = news(cast, shown)

    assert "Being stopped by rita" in row_of(sent, running)
    assert "data-gone" in row_of(sent, idle)
    assert row_of(sent, cast.session) == ""
    assert news(cast, shown)[0] == ""


def test_past_the_cap_busy_sessions_come_first_and_a_search_finds_the_rest(cast, now, monkeypatch):
    monkeypatch.setattr(activity, "MAX_ROWS", 2)
    cast.submit()
    payroll, latest = cast.open_session("Payroll"), cast.open_session()

    page = now()

    assert [bool(row_of(page, each)) for each in (cast.session, payroll, latest)] == [1, 0, 1]
    assert "most active of 3" in page
    assert now(query="?q=PAYR").count("data-row") == 1


def test_more_rows_take_no_more_queries(cast, now):
    def queries():
        with CaptureQueriesContext(connection) as asked:
            now(), news(cast, {})
        return len(asked)

    cast.running()
    now()
    few = queries()
    for _ in range(5):
        cast.running(session=cast.open_session())
        cast.submit(session=cast.open_session())

    assert queries() == few
