from datetime import UTC, datetime, timedelta

from approvals.models import Event
from approvals.search.events import BLOCK, EventSearch

DAY = datetime(2020, 3, 9, tzinfo=UTC)


def test_a_period_has_all_its_events_even_if_a_clock_was_set_back(db):
    days = {BLOCK - 1: 0, BLOCK: 1, 2 * BLOCK - 1: 1, 2 * BLOCK: 2, 5 * BLOCK + 7: 1, 6 * BLOCK: 3}
    Event.objects.bulk_create(
        Event(number=number, kind="test", team_id=1, at=DAY + timedelta(day))
        for number, day in days.items()
    )

    def found(since, until, before=None):
        since, until = (None if day is None else DAY + timedelta(day) for day in (since, until))
        return EventSearch(team_ids=[1], kinds=["test"], since=since, until=until).newest(9, before)

    assert found(1, 1) == [5 * BLOCK + 7, 2 * BLOCK - 1, BLOCK]
    assert found(1, 1, before=2 * BLOCK - 1) == [BLOCK]
    assert found(None, 0) == [BLOCK - 1]
    assert found(2, None) == [6 * BLOCK, 2 * BLOCK]
    assert found(-2, -1) == []
