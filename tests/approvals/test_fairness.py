import uuid

from approvals.workers.runner.fairness import (
    BUSY_SECONDS,
    PATIENCE_SECONDS,
    Holder,
    Places,
    Turn,
    Waiting,
)


def run_of(holder=None, token=1, waited=0, **more):
    session = holder.session_id if holder else uuid.uuid4()
    return Waiting(uuid.uuid4(), 1, token, session, seconds_waited=waited, **more)


def holder(held=1, idle=0, token=1, **more):
    return Holder(uuid.uuid4(), token, seconds_held=held, seconds_idle=idle, **more)


def started(line, count, idle=(), running=()):
    places, turns = Places(count, running, idle), []
    for turn in places.in_turn(line):
        places.take(turn)
        turns.append(turn)
    return turns


def test_a_noisy_token_takes_turns_and_leaves_places_free():
    noisy, quiet = [run_of() for _ in range(20)], run_of(token=2)

    turns = started([*noisy, quiet], 8)

    assert turns == [Turn(each) for each in (noisy[0], quiet, *noisy[1:6])]


def test_a_session_that_holds_a_sandbox_goes_before_one_that_needs_a_busy_sessions():
    holders = [holder(), holder()]
    newcomer, next_run = run_of(), run_of(holders[0])

    assert started([newcomer, next_run], 2, holders) == [Turn(next_run)]


def test_a_quiet_session_gives_up_its_sandbox_at_once_unless_its_run_is_next():
    is_next, quiet, busy = holder(idle=60), holder(idle=BUSY_SECONDS), holder()
    newcomer, next_run = run_of(), run_of(is_next)

    turns = started([newcomer, next_run], 3, [is_next, quiet, busy])

    assert turns == [Turn(newcomer, quiet.session_id), Turn(next_run)]


def test_a_run_that_has_waited_long_enough_takes_the_sandbox_that_was_held_longest():
    holders = [holder(held=2), holder(held=9), holder(held=30)]
    overdue, next_run = run_of(waited=PATIENCE_SECONDS), run_of(holders[2])

    turns = started([overdue, next_run], 3, holders)

    assert turns == [Turn(overdue, holders[1].session_id), Turn(next_run)]


def test_where_every_holder_is_in_line_the_last_gives_way():
    first, last = holder(held=30), holder()
    line = [run_of(waited=PATIENCE_SECONDS), run_of(first), run_of(last)]

    assert started(line, 2, [first, last]) == [Turn(line[0], last.session_id), Turn(line[1])]


def test_a_token_that_holds_every_sandbox_keeps_no_other_token_waiting():
    holders = [holder(held=seconds) for seconds in range(4)]
    other = run_of(token=2)

    assert started([other], 4, holders) == [Turn(other, holders[-1].session_id)]


def test_a_kernel_is_not_given_up_while_another_sandbox_can_be():
    kernel, busy = holder(idle=60, has_a_kernel=True), holder()
    overdue = run_of(waited=PATIENCE_SECONDS)

    assert started([run_of()], 2, [kernel, busy]) == []
    assert started([overdue], 2, [kernel, busy]) == [Turn(overdue, busy.session_id)]
    assert started([overdue], 1, [kernel]) == [Turn(overdue, kernel.session_id)]


def test_a_file_operation_takes_nobodys_sandbox():
    operation = run_of(needs_a_sandbox=False)

    assert started([operation], 2, [holder(idle=60), holder()]) == [Turn(operation)]
