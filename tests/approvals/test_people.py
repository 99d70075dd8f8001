import pytest

from approvals.actions import people, teams, tokens
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Content, Role, Token
from approvals.queries.access import System
from tests.rig.cast import PASSWORD


def test_a_token_is_stored_nowhere_in_clear(cast):
    stored = str([*Token.objects.values(), *Content.objects.values()])

    assert cast.secret not in stored
    assert Token.holding(cast.secret) == cast.token


def test_a_revoked_token_stops_working_and_frees_its_name(cast):
    tokens.revoke("Analysts", cast.team, cast.ada)

    assert Token.holding(cast.secret) is None
    assert Token.holding(tokens.create("analysts", cast.team, cast.ada))


def test_names_differing_only_in_case_are_one_name(cast):
    with pytest.raises(Conflict):
        people.add_user(" RITA ", PASSWORD, cast.team, Role.REVIEWER, cast.ada)


@pytest.mark.parametrize("name", ["", "rіta", "a b", "<b>", "x" * 65, "a/b"])
def test_a_name_that_could_mislead_is_refused(cast, name):
    with pytest.raises(Invalid):
        people.add_user(name, PASSWORD, cast.team, Role.REVIEWER, cast.ada)


def test_a_short_password_is_refused(cast):
    with pytest.raises(Invalid, match="8 characters"):
        people.add_user("new", "short", cast.team, Role.REVIEWER, cast.ada)


def test_an_admin_has_no_power_over_another_team(cast):
    with pytest.raises(Forbidden):
        people.set_role(cast.rita, cast.team, Role.ADMIN, cast.outsider)
    with pytest.raises(Forbidden):
        tokens.create("spy", cast.team, cast.outsider)
    with pytest.raises(Forbidden):
        teams.pause(cast.team, cast.outsider)


def test_an_admin_has_no_hold_on_another_teams_user(cast):
    with pytest.raises(Forbidden):
        people.set_role(cast.rita, cast.other_team, Role.REVIEWER, cast.outsider)
    people.set_role(cast.rita, cast.other_team, Role.REVIEWER, System.OPERATOR)

    with pytest.raises(Forbidden):
        people.set_active(cast.rita, False, cast.outsider)
    with pytest.raises(Forbidden):
        people.set_password(cast.rita, "one that I know", cast.outsider)


def test_an_admin_cannot_lock_themselves_out(cast):
    with pytest.raises(Forbidden):
        people.set_role(cast.ada, cast.team, None, cast.ada)
    with pytest.raises(Forbidden):
        people.set_active(cast.ada, False, cast.ada)


def test_only_an_admin_starts_a_team(cast):
    with pytest.raises(Forbidden):
        teams.create("mine", cast.rita)

    assert teams.create("ours", System.OPERATOR).policies.latest().name == "standard"
