"""No group's decision and no standing approval covers what its reviewer was not shown."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from django.db import transaction
from django.test import override_settings
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from approvals.actions import (
    decisions,
    erasure,
    groups,
    processes,
    sessions,
    standing,
    submissions,
    tokens,
    uploads,
)
from approvals.actions.writing import writing
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Decision, Event, Request, StandingApproval, Token, Verdict
from approvals.queries import groups as group_queries
from approvals.queries import standing as standing_queries
from approvals.queries.access import System
from mayrun_verify import NotProven
from mayrun_verify.terms import Case
from tests.approvals.audit.test_forged_rows import setting, unnoticed
from tests.approvals.test_standing import HOME, stand
from tests.rig.cast import FLAGGED, fresh, key
from tests.rig.evidence import checked, receipt_of

QUICK = settings(
    max_examples=16,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
# What a line does, and ways to write it. The tests' own notion of a target is the key.
ACTS = {
    "reads A": [
        "os.getenv('A')",
        "print('a is', os.getenv('A'))",
        "a = 'A'\nos.getenv(a)",
        "os.environ.get('A', '')",
    ],
    "reads B": ["os.getenv('B')", "b = 'B'\nos.getenv(b)"],
    "reads any": ["os.getenv(input())", "os.getenv(input().upper())"],
    "reads all": ["os.environ.get('A'), os.environ.copy()"],
    "runs date": ["os.system('date')"],
    "runs date -u": ["os.system('date -u')", "os.system('date ' + '-u')"],
    "deletes a": ["os.remove('a.csv')"],
    "deletes b": ["os.remove('b.csv')"],
    "evaluates": ["eval(input())"],
}


@dataclass(frozen=True)
class Program:
    acts: frozenset
    code: str


@st.composite
def programs(draw):
    weighted = [*ACTS, "reads A", "reads A", "reads B", "runs date"]
    acts = draw(st.frozensets(st.sampled_from(weighted), min_size=1, max_size=2))
    lines = [draw(st.sampled_from(ACTS[act])) for act in sorted(acts)]
    return Program(acts, "\n".join(["import os", *lines, ""]))


def doing(act, way=0):
    return Program(frozenset([act]), f"import os\n{ACTS[act][way]}\n")


PLACES = ["own", "own", "the agent's", "another agent's"]
# None stands for the code that was read.
LATER = st.tuples(st.one_of(programs(), st.none()), st.sampled_from(PLACES))


def open_session(cast, token):
    session = sessions.open_session(token, key(), "Job")
    uploads.set_inputs(session, cast.files({"a.csv": b"1", "b.csv": b"2"}))
    return session


@contextmanager
def undone(cast):
    """Each example starts from the same database, and has signed nothing."""
    with (
        TemporaryDirectory() as keys,
        override_settings(MAYRUN_SIGNING_KEY=Path(keys, "key")),
        transaction.atomic(),
    ):
        processes.renew_runner_lease(cast.runner_id)
        yield
        transaction.set_rollback(True)


def prove(requests):
    verify()
    for request in map(fresh, requests):
        if request.verdict.standing_id or request.decisions.exists():
            checked(receipt_of(request.session, request))


@QUICK
@given(
    read=programs(),
    days=st.sampled_from([None, None, 7]),
    others=st.lists(LATER, min_size=3, max_size=4),
)
@example(read=doing("reads any"), days=None, others=[(doing("reads any", 1), "own")])
@example(read=doing("deletes a"), days=None, others=[(doing("deletes b"), "own")])
@example(read=doing("reads A"), days=None, others=[(doing("reads all"), "own")])
@example(read=doing("reads A"), days=None, others=[(doing("reads B"), "own"), (None, PLACES[2])])
@example(read=doing("reads A"), days=7, others=[(doing("reads A", 1), "own"), (None, PLACES[3])])
def test_a_standing_approval_covers_nothing_beyond_what_was_read(cast, read, days, others):
    with undone(cast):
        other = Token.holding(tokens.create("other", cast.team, System.OPERATOR))
        first = cast.submit(read.code, session=open_session(cast, cast.token))
        places = {"own": first.session}
        # It arrives between the page's drawing and the click.
        early = cast.submit(read.code, session=open_session(cast, cast.token))
        try:
            standing.grant(first, cast.rita, first.verdict.digest, days=days)
        except Conflict:
            assert "evaluates" in read.acts
        submissions.withdraw(first)
        made = [first]
        for program, place in others:
            later = program or read
            token = other if place == "another agent's" else cast.token
            request = cast.submit(
                later.code, session=places.get(place) or open_session(cast, token)
            )
            is_in_scope = place == "own" or (days and place == "the agent's")
            acts = read.acts | ({"reads A"} if "reads all" in read.acts else set())
            is_alike = not days and later.acts <= acts and "reads any" not in later.acts
            may = is_in_scope and "evaluates" not in read.acts and (later == read or is_alike)
            assert request.status == "pending" or may
            assert request.status == "approved" or not (may and later == read)
            made.append(request)
            submissions.withdraw(request)
        assert fresh(early).status == "pending"
        prove(made)


MEANWHILE = ["nothing", "nothing", "arrives", "edited", "rejected", "withdrawn", "unticked"]


@QUICK
@given(
    others=st.lists(
        st.tuples(st.sampled_from([HOME, HOME, FLAGGED]), st.sampled_from(MEANWHILE)),
        min_size=2,
        max_size=5,
    ),
    approved=st.booleans(),
)
@example(others=[(FLAGGED, "edited"), (FLAGGED, "nothing"), (HOME, "arrives")], approved=True)
def test_a_groups_decision_covers_exactly_the_twins_that_were_shown(cast, others, approved):
    with undone(cast):
        read, shown, expected, made = cast.submit(HOME, session=cast.open_session()), {}, set(), []
        for code, meanwhile in others:
            made.append(request := cast.submit(code, session=cast.open_session()))
            digest = request.verdict.digest
            # Other code is in the form only if someone has tampered with it.
            if meanwhile not in ("arrives", "unticked"):
                shown[request.id] = digest
            if meanwhile == "edited":
                cast.use_policy("approvals_needed = 2")
                # Other code becomes a twin, which is still not what was shown.
                edit = HOME + "print(1)" * (code == HOME)
                decisions.edit_and_approve(request, cast.raj, digest, [edit])
                cast.use_policy("")
            elif meanwhile == "rejected":
                decisions.reject(request, cast.raj, digest)
            elif meanwhile == "withdrawn":
                submissions.withdraw(request)
            elif (code, meanwhile) == (HOME, "nothing"):
                expected.add((request.id, digest))

        groups.decide_all(read, cast.rita, read.verdict.digest, shown, approved=approved)

        mine = Decision.objects.filter(reviewer=cast.rita, approved=approved)
        assert set(mine.values_list("request", "digest")) == {
            *expected,
            (read.id, read.verdict.digest),
        }
        moved = Request.objects.filter(status="approved").values_list("id", flat=True)
        assert set(moved) == {each.request_id for each in mine if approved}
        prove([read, *made])


def twins(cast, count=2, code=HOME):
    return [cast.submit(code, session=cast.open_session()) for _ in range(count)]


def approve_all(cast, read, *others, reviewer=None):
    shown = {each.id: each.verdict.digest for each in others}
    return groups.decide_all(read, reviewer or cast.rita, read.verdict.digest, shown, approved=True)


def test_the_same_code_with_another_module_is_no_twin(cast):
    requests = []
    for module in (b"x = 1", b"x = 2", b"x = 1"):
        cast.with_inputs({"helper.py": module})
        requests.append(cast.submit(f"import helper\n{HOME}"))

    assert group_queries.group_of(requests[0]) == [requests[2]]
    assert [each for each, _ in approve_all(cast, *requests).passed_over] == [requests[1]]


def test_a_group_needs_its_quorum_request_by_request(cast):
    cast.use_policy("approvals_needed = 2")
    requests = twins(cast)

    approve_all(cast, *requests)
    assert {fresh(each).status for each in requests} == {"pending"}
    approve_all(cast, *requests, reviewer=cast.raj)
    assert {fresh(each).status for each in requests} == {"approved"}


def test_a_group_stays_in_its_team_and_needs_a_reviewer(cast):
    read, twin = twins(cast)
    with pytest.raises(Forbidden):
        approve_all(cast, read, twin, reviewer=cast.otto)
    Request.objects.filter(id=twin.id).update(team=cast.other_team)

    with pytest.raises(Invalid):
        approve_all(cast, read, twin)

    assert not Decision.objects.exists()


def assert_both_checks_fail(request, fault):
    with pytest.raises(Damage):
        verify()
    with pytest.raises(NotProven, match=fault):
        checked(receipt_of(request.session, request))


def test_both_checks_catch_a_console_that_put_other_code_in_a_group(cast, monkeypatch):
    read, other = cast.submit(HOME), cast.submit(FLAGGED, session=cast.open_session())
    likeness = group_queries.likeness_of(read)
    monkeypatch.setattr(group_queries, "likeness_of", lambda request: likeness)

    approve_all(cast, read, other)

    assert_both_checks_fail(other, "was not shown")


def test_both_checks_catch_a_console_that_added_a_latecomer_to_a_group(cast):
    read, twin, late = twins(cast, 3)
    approve_all(cast, read, twin)
    of = read.decisions.get()

    with writing():
        decisions.store_approval(late, cast.rita, "", group=of.group, likeness=of.likeness)

    assert_both_checks_fail(late, "was not shown")


@pytest.mark.parametrize(
    ("code", "change", "fault"),
    [
        ("import os\nos.environ.get('TOKEN')", None, "shown less"),
        ("eval(input())", None, "nobody read"),
        (HOME, "session", "another agent or session"),
        (HOME, "revoked", "not in force"),
        (HOME, "quorum", "several people|not in force"),
    ],
)
def test_both_checks_catch_a_console_that_stretched_a_standing_approval(
    cast, monkeypatch, code, change, fault
):
    granted = stand(cast)
    if change == "revoked":
        standing.revoke(granted, cast.raj)
    elif change == "quorum":
        monkeypatch.setattr(standing, "end_void", lambda *teams: None)
        cast.use_policy("approvals_needed = 2")
    monkeypatch.setattr(standing_queries, "covering", lambda request, verdict: granted)

    request = cast.submit(code, session=cast.open_session() if change == "session" else None)

    assert_both_checks_fail(request, fault)


def test_both_checks_catch_a_console_that_sealed_more_than_was_shown(cast, monkeypatch):
    request, terms = cast.submit(HOME), Case.terms
    with monkeypatch.context() as patch:
        patch.setattr(Case, "terms", lambda self, **how: [*terms(self, **how), "more"])
        standing.grant(request, cast.rita, request.verdict.digest)

    assert_both_checks_fail(request, "more than was shown")


def test_verify_notices_rows_that_were_changed_afterwards(cast):
    approve_all(cast, *twins(cast, code=FLAGGED))
    granted = stand(cast)
    cast.finish(cast.submit(HOME))
    standing.revoke(granted, cast.raj)
    rows, members = StandingApproval.objects.all(), Decision.objects.exclude(group=None)

    assert not unnoticed(
        {
            "revived": setting(rows, ended_at=None),
            "revived whole": setting(rows, ended_at=None, end="", ended_by=None, ended_in=None),
            "prolonged": setting(rows, expires_at=granted.expires_at.replace(year=2100)),
            "widened": setting(rows, session=None),
            "resealed": setting(rows, seals=[]),
            "resalted": setting(rows, salt="00"),
            "unnamed": setting(Verdict.objects.exclude(standing=None), standing=None),
            "ungrouped": setting(members, group=None),
            "regrouped": setting(members, group=Event.objects.first()),
            "unlike": setting(members, likeness="0"),
        }
    )


def test_masked_and_erased_requests_leave_both_checks_whole_and_tell_no_secret(cast):
    secret = "k3Jx9vQ2mZ"
    code = f"import os\npassword = '{secret}'\nos.system('report ' + password)\n"
    read, twin = twins(cast, code=code)
    approve_all(cast, read, twin)
    granted = stand(cast, code, days=7)
    (covered,) = twins(cast, 1, code)
    requests = [read, twin, granted.decision.request, covered]

    assert covered.verdict.standing == granted
    assert not any(secret in str(receipt_of(each.session, each)) for each in requests)
    prove(requests)
    for request in requests:
        submissions.withdraw(request)
        sessions.end(request.session, cast.rita)
    for request in requests:
        erasure.erase(request.session, None, "Asked for", cast.ada)
        prove(requests)
