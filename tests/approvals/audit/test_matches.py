from datetime import UTC, datetime

import pytest

from approvals.actions import indexing
from approvals.models import SearchEntry
from approvals.search import matches
from approvals.search.lookup import Search

COMMENTS = ["ÜberAll", "x1 überall", "ınput", "INPUT", "in.ut (a|b)", "\u017fecret 100%", "Привет"]


@pytest.fixture
def entries(cast):
    """Each comment twice in a row: in a run that failed, then in one that succeeded."""
    for comment in COMMENTS:
        for exit_code in (1, 0):
            cast.finished(f"print(1) # {comment}", output=b"", exit_code=exit_code)
    indexing.catch_up()
    return list(SearchEntry.objects.order_by("number"))


def paged(search):
    found = []
    while page := search.newest(3, found[-1].number if found else None):
        found += page
    return [entry.request_id for entry in reversed(found)]


@pytest.mark.parametrize("hits_a_read", [0, 1.5, 1000], ids=["read", "either", "index"])
def test_pages_hold_what_an_export_does_however_they_are_found(
    cast, entries, monkeypatch, hits_a_read
):
    monkeypatch.setattr(matches, "FIRST_HITS", 1)
    monkeypatch.setattr(matches, "READ_A_STEP", 2)
    monkeypatch.setattr(matches, "HITS_A_READ", hits_a_read)
    texts = ["print", "üBERaLL", "input", "in.ut", "(a|b)", "secret", "пРИВЕТ", "print x1", "%"]

    for text in texts:
        for outcome in ("", "failed", "expired"):
            search = Search(team_ids=[cast.team.id], text=text, outcome=outcome)
            exported = [request_id for batch in search.batches() for request_id in batch]
            assert paged(search) == exported, (text, outcome)


def test_a_common_word_is_found_in_every_request_that_a_filter_keeps(cast, entries, monkeypatch):
    monkeypatch.setattr(matches, "FIRST_HITS", 2)
    monkeypatch.setattr(matches, "READ_A_STEP", 2)
    failed = entries[::2]
    asked = {"team_ids": [cast.team.id], "text": "PRINT", "outcome": "failed"}
    period = {"since": failed[1].submitted_at, "until": failed[-2].submitted_at}

    assert Search(**asked).newest(99) == failed[::-1]
    assert Search(**asked, **period).newest(99) == failed[-2:0:-1]
    assert Search(**asked, until=datetime(2001, 1, 1, tzinfo=UTC)).newest(99) == []
