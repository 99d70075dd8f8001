from datetime import UTC, datetime, timedelta
from random import Random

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


def test_the_total_is_the_number_of_events_that_match_whatever_the_clock_did(db):
    chance = Random(3)
    events = Event.objects.bulk_create(
        Event(
            number=number,
            kind=chance.choice(["a", "b", "user.c"]),
            team_id=chance.choice([1, 2, None]),
            at=DAY + timedelta(chance.randrange(30) if chance.random() < 0.02 else number // 1500),
        )
        for number in sorted(chance.sample(range(1, 40 * BLOCK), 400))
    )

    for _ in range(40):
        since, until = (DAY + timedelta(day) for day in sorted(chance.choices(range(30), k=2)))
        kinds = chance.choice([[], ["a"], ["b", "user.c"]])
        since, until = (chance.choice([each, each, None]) for each in (since, until))
        assert EventSearch(team_ids=[1], kinds=kinds, since=since, until=until).total() == sum(
            (each.team_id == 1 or (each.team_id is None and each.kind != "user.c"))
            and (not kinds or each.kind in kinds)
            and (since or each.at) <= each.at <= (until or each.at)
            for each in events
        )
