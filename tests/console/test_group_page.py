import re

import pytest
from django.utils.html import strip_tags

from approvals import limits
from approvals.actions import decisions, sessions, tokens, uploads
from approvals.models import Token
from approvals.queries.access import System
from console.pages import group_view
from tests.rig.cast import FLAGGED, fresh, key

CARD = "4111 1111 1111 1111"


@pytest.fixture(autouse=True)
def signed_in(cast, client):
    client.force_login(cast.rita)


def waiting(cast, code=FLAGGED, files=None, task="", **options):
    session = cast.open_session(**{"work_dir": False} | options)
    if files:
        uploads.set_inputs(session, cast.files(files))
    return cast.submit(code, session=session, task=task)


def page_of(client, request):
    return client.get(f"/requests/{request.id}/").text


def text_of(html):
    return " ".join(strip_tags(html).split())


def row_of(page, member):
    return text_of(re.search(f'<li data-member="{member.id}".*?</li>', page, re.S)[0])


def ticked(page):
    return re.findall('name="member" value="(.*?)"', page)


def click(client, read, name, members, **fields):
    form = {"digest": read.verdict.digest, "member": members} | fields
    return client.post(f"/requests/{read.id}/{name}", form)


def statuses(*requests):
    return [fresh(each).status for each in requests]


@pytest.mark.parametrize(("name", "status"), [("approve", "approved"), ("reject", "rejected")])
def test_a_click_covers_those_on_the_page_and_no_later_one(cast, client, name, status):
    read, shown, other_code = waiting(cast), waiting(cast), waiting(cast, FLAGGED + "1")
    members = ticked(page_of(client, read))
    late = waiting(cast)

    answer = click(client, read, f"{name}-all", members, reason="Seen it.")

    assert statuses(read, shown, other_code, late) == [status, status, "pending", "pending"]
    assert shown.decisions.get().reason == "Seen it."
    assert f"You {status} 2 requests." in answer.text


def test_the_answer_says_which_were_passed_over_and_why(cast, client):
    read, taken = waiting(cast), waiting(cast, title="March")
    members = ticked(page_of(client, read))
    decisions.reject(taken, cast.raj, taken.verdict.digest)

    answer = text_of(click(client, read, "approve-all", members).text)

    assert "You approved 1 request. 1 was passed over: March: raj already rejected" in answer
    assert "Rejected by raj" in client.get(f"/requests/{read.id}/group?gone={taken.id}").text


def test_the_answer_says_that_a_quorum_is_still_short(cast, client):
    cast.use_policy("approvals_needed = 2")
    read, _ = waiting(cast), waiting(cast)

    answer = click(client, read, "approve-all", ticked(page_of(client, read)))

    assert "2 still need someone else" in answer.text


def test_a_list_that_cannot_be_read_decides_nothing(cast, client):
    read = waiting(cast)

    answer = click(client, read, "approve-all", ["nonsense"])

    assert (answer.status_code, statuses(read)) == (400, ["pending"])
    assert client.get(f"/requests/{read.id}/group?gone=nonsense").status_code == 400


def test_the_fate_of_another_teams_request_is_not_told(cast, client):
    secret = tokens.create("theirs", cast.other_team, System.OPERATOR)
    theirs = cast.submit(session=sessions.open_session(Token.holding(secret), key(), "Theirs"))
    read = waiting(cast)

    assert str(theirs.id) not in page_of(client, read)
    assert str(theirs.id) not in client.get(f"/requests/{read.id}/group?gone={theirs.id}").text


def test_each_member_shows_only_how_it_differs(cast, client):
    files = {"same.csv": b"1", "sales.csv": b"2", "notes.txt": b"3"}
    read, alike = (waiting(cast, files=files, task="Add up") for _ in range(2))
    cast.token = Token.holding(tokens.create("nightly", cast.team, System.OPERATOR))
    other_files = {"same.csv": b"1", "sales.csv": b"9", "payroll.csv": b"4"}
    odd = waiting(cast, files=other_files, task="Tidy", work_dir=True, confidential=["pay*"])

    page = page_of(client, read)

    assert row_of(page, alike).endswith("left The same agent, task and files")
    assert row_of(page, odd).endswith(
        "◆ Real folder ◆ Confidential Agent nightly Task Tidy "
        "Other content in sales.csv Also has payroll.csv Lacks notes.txt"
    )
    assert "This and 2 more 1 in a real folder 1 confidential Reject all" in text_of(page)


def test_a_long_task_is_shown_where_it_differs(cast, client):
    start = "Read the ledger with care. " * 30
    read, other = waiting(cast, task=start + "Add it up."), waiting(cast, task=start + "Mail it.")

    assert row_of(page_of(client, read), other).endswith("with care. Mail it.")


def test_a_members_task_and_file_names_are_masked(cast, client):
    read, other = waiting(cast), waiting(cast, task=f"Charge {CARD}", files={f"{CARD}.csv": b"1"})

    row = row_of(page_of(client, read), other)

    assert (CARD in row, "Charge [" in row, ".csv" in row) == (False, True, True)


def test_files_that_were_not_compared_are_not_called_the_same(cast, client, monkeypatch):
    monkeypatch.setattr(group_view, "ENTRIES_COMPARED", 1)
    read, other = waiting(cast), waiting(cast, files={"a": b"1", "b": b"2"})

    assert "too many to compare" in row_of(page_of(client, read), other)


def test_a_group_past_the_limit_says_what_is_left(cast, client, monkeypatch):
    monkeypatch.setattr(limits, "GROUP", 2)
    read, *_ = (waiting(cast) for _ in range(5))

    page = page_of(client, read)

    assert len(ticked(page)) == 2
    assert "2 more wait. One decision covers at most 2 others" in page


def test_the_buttons_are_only_for_a_reviewer_of_a_waiting_group(cast, client):
    read = waiting(cast)
    assert "approve-all" not in page_of(client, read)
    other, _ = waiting(cast), waiting(cast)
    assert "approve-all" in client.get(f"/requests/{read.id}/group").text
    decisions.reject(other, cast.raj, other.verdict.digest)
    assert "approve-all" not in page_of(client, other)

    client.force_login(cast.otto)
    page = page_of(client, read)

    assert ("1 more with the same" in page, "approve-all" in page) == (True, False)
    assert ticked(page) == []
