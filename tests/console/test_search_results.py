import hashlib
import html
import re

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from approvals.actions import indexing
from approvals.models import Execution
from approvals.search.hints import NOT_SEARCHED
from approvals.search.lookup import Search
from tests.approvals.test_standing import HOME
from tests.console.test_audit_pages import events_on, listed
from tests.console.test_standing_page import press
from tests.rig.cast import fresh


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def ran(cast, opened=(), complete=True, **options):
    request = cast.finished("pass", **options)
    files = [{"path": path, "sha256": sha256(b"1")} for path in opened or ()]
    record = None if opened is None else {"files": files, "complete": complete}
    Execution.objects.filter(request=request).update(opened=record)
    return request


def uses(client, file):
    cells = re.findall(r'class="uses">(.*?)</td>', client.get("/audit/", {"file": file}).text)
    return [re.findall(r"</span> ([^<]+)", cell) for cell in reversed(cells)]


def total_on(page):
    return strip_tags(re.search(r'id="total"[^>]*>(.*?)</span>', page.text, re.S)[1]).strip()


def test_each_row_says_what_its_run_did_with_the_file(cast, client):
    client.force_login(cast.otto)
    cast.with_inputs({"in/upi.csv": b"1", "other.csv": b"0"})
    ran(cast, ["in/upi.csv"])
    ran(cast, ["other.csv"])
    ran(cast, ["other.csv"], complete=False)
    ran(cast, None)
    cast.discard(ran(cast, files={"in/upi.csv": None}))
    cast.release(ran(cast, ["in/upi.csv"], files={"in/upi.csv": b"2"}))
    cast.rehearsed(cast.submit())

    assert uses(client, "upi.csv") == [
        ["Opened it"],
        ["Could reach it, did not open it"],
        ["Not known if it opened it"],
        ["Not known if it opened it"],
        ["Deleted it, not kept"],
        ["Opened it", "Changed it"],
        ["Not run", "A rehearsal could reach it"],
    ]
    assert uses(client, sha256(b"2"))[0] == ["Made it"]


def test_a_row_does_not_say_what_a_confidential_run_chose_to_open(cast, client):
    client.force_login(cast.otto)
    cast.with_inputs({"staff.csv": b"1"}, confidential=["staff.csv"])
    ran(cast, ["staff.csv"])

    assert uses(client, "staff.csv") == [["Not known if it opened it"]]


def test_a_row_does_not_confirm_a_guess_at_a_masked_name(cast, client):
    client.force_login(cast.otto)
    cast.with_inputs({"4111111111111111.csv": b"1", "41111111.txt": b"0"})
    ran(cast, ["4111111111111111.csv"])

    assert uses(client, "41111111") == [["Could reach it, did not open it"]]


def test_a_row_names_who_gave_its_standing_approval(cast, client):
    client.force_login(cast.rita)
    press(client, first := cast.submit(HOME), scope="session", days="7")
    cast.finish(fresh(first))
    cast.submit(HOME)
    client.force_login(cast.otto)

    assert re.search(
        r"standing approval \d+ of rita given \d", strip_tags(client.get("/audit/").text)
    )


def test_the_total_is_of_all_pages(cast, client, monkeypatch):
    client.force_login(cast.otto)
    cast.submit(), cast.submit(), cast.submit()
    numbers = events_on(client.get("/audit/events/?kind=request.submitted"))
    monkeypatch.setattr("console.pages.audit.ROWS_A_PAGE", 2)

    for page in ("", f"before={numbers[1]}"):
        assert total_on(client.get(f"/audit/?{page}")) == "3 requests, newest first"
        events = client.get(f"/audit/events/?kind=request.submitted&{page}")
        assert total_on(events) == "3 events, newest first"


def test_no_match_says_what_was_asked_and_counts_only_the_readers_teams_elsewhere(cast, client):
    request, query = cast.rejected(), "/audit/?q=socket&outcome=rejected&period=2020-Q1"
    client.force_login(cast.otto)

    page = client.get(query).text
    wider = re.search(r'href="([^"]+)">1 matches outside this period', page)[1]

    assert re.findall(r"<dd><bdi>(.*?)<", page) == ["socket", "Rejected", "Q1 2020"]
    assert listed(client.get(f"/audit/{html.unescape(wider)}")) == [str(request.id)]
    client.force_login(cast.outsider)
    assert "None matches outside this period either" in client.get(query).text


def test_more_rows_take_no_more_queries(cast, client):
    client.force_login(cast.otto)
    cast.with_inputs({"upi.csv": b"1"})
    counts = []
    for content in (b"2", b"3"):
        ran(cast, ["upi.csv"], files={"out.csv": content})
        cast.finished()
        cast.rejected(f"import subprocess; {content}")
        indexing.catch_up()
        with CaptureQueriesContext(connection) as queries:
            client.get("/audit/?file=upi.csv")
        counts.append(len(queries))

    assert counts[0] == counts[1]


def test_a_request_that_matches_for_another_reason_is_not_said_to_reach_the_file(cast, client):
    client.force_login(cast.otto)
    cast.finished("refund = 1")
    cast.with_inputs({"upi.csv": b"1"})
    ran(cast)

    page = client.get("/audit/", {"q": "file:upi.csv OR refund", "since": "2020-01-01"})

    assert (len(listed(page)), page.text.count("Could reach it")) == (2, 1)
    assert 'href="/audit/file/?name=upi.csv&amp;since=2020-01-01"' in page.text


def test_no_match_says_what_it_could_not_tell_and_offers_the_runs_that_had_the_file(cast, client):
    client.force_login(cast.otto)
    cast.with_inputs({"upi.csv": b"1"})
    ran(cast, None)

    page = client.get("/audit/?file=upi.csv&opened=on").text

    assert 'href="?file=upi.csv">1 could reach the file' in page
    assert (
        html.escape(Search(team_ids=[cast.team.id], file="upi.csv", opened=True).hints[0]) in page
    )
    assert NOT_SEARCHED in client.get("/audit/?q=nowhere").text


def test_a_large_total_is_counted_by_a_request_of_its_own(cast, client, monkeypatch):
    client.force_login(cast.otto)
    cast.submit(), cast.submit(), cast.submit()
    monkeypatch.setattr("console.pages.audit.ROWS_A_PAGE", 1)
    monkeypatch.setattr("console.pages.audit.COUNTED_AT_ONCE", 2)

    page = client.get("/audit/?q=socket")
    link = html.unescape(re.search(r'href="([^"]+)"[^>]*>Count them', page.text)[1])

    assert total_on(page).startswith("More than 2 requests")
    assert total_on(client.get(f"/audit/{link}")) == "3 requests, newest first"
