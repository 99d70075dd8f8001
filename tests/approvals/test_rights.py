"""What an admin may not take for themselves, and what ends when a person goes."""

import pytest
from click.testing import CliRunner

from approvals.actions import decisions, identities, notifications, people, profiles, teams, tokens
from approvals.audit.verify import verify
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import PolicyVersion, Role, Token, User
from approvals.queries.access import System
from approvals.queries.answers import message_for
from console.commands.team import team as team_command
from sandbox.profiles import parse_profile
from tests.rig.cast import PASSWORD, fresh
from tests.rig.sign_in import told

OPERATOR = System.OPERATOR
WITH_HOSTS = '[network]\nhosts = ["warehouse.corp.example:443"]'
WITHOUT_WALLS = 'backend = "local"'


def define(name, text):
    profiles.define(parse_profile(name, f"version = 1\n{text}".encode()), OPERATOR)


def granted(team):
    return set(team.allowed_profiles.values_list("name", flat=True))


def owned_by(cast, owner, role=Token.Role.AGENT):
    return tokens.create(role.value, cast.team, OPERATOR, role, owner)


def status_for(client, secret, path):
    return client.get(f"/api/v1{path}", headers={"Authorization": f"Bearer {secret}"}).status_code


@pytest.mark.parametrize("text", ["", WITH_HOSTS, WITHOUT_WALLS])
def test_only_the_operator_allows_a_profile_that_is_not_built_in(cast, client, text):
    define("special", text)
    client.force_login(cast.ada)

    page = client.post("/admin/default/", {"action": "allow_profile", "name": "special"})

    assert page.status_code == 403
    assert "special" not in granted(cast.team)
    assert "special" not in page.text
    profiles.allow(cast.team, "special", OPERATOR)
    assert "special" in client.get("/admin/default/").text


@pytest.mark.parametrize("text", [WITH_HOSTS, WITHOUT_WALLS])
def test_a_built_in_name_does_not_hand_out_hosts_or_the_machine(cast, text):
    define("default", text)

    theirs = teams.create("theirs", cast.outsider)

    assert granted(theirs) == {"jupyter"}
    with pytest.raises(Forbidden, match="mayrun profile allow"):
        profiles.allow(theirs, "default", cast.outsider)


@pytest.mark.parametrize("admin_was_first", [False, True])
def test_an_admin_cannot_undo_the_operators_disallow(cast, admin_was_first):
    if admin_was_first:
        profiles.disallow(cast.team, "jupyter", cast.ada)
    profiles.disallow(cast.team, "jupyter", OPERATOR)
    profiles.disallow(cast.team, "jupyter", cast.ada)
    profiles.disallow(cast.team, "default", cast.ada)

    with pytest.raises(Forbidden, match="mayrun profile allow"):
        profiles.allow(cast.team, "jupyter", cast.ada)

    profiles.allow(cast.team, "default", cast.ada)
    profiles.allow(cast.team, "jupyter", OPERATOR)
    profiles.disallow(cast.team, "jupyter", cast.ada)
    profiles.allow(cast.team, "jupyter", cast.ada)
    assert granted(cast.team) == {"default", "jupyter"}
    verify()


def test_only_the_operator_waives_a_wall_and_an_admin_may_take_that_back(cast, client):
    cast.publish_image("sha256:first", holds=False)
    client.force_login(cast.ada)

    with pytest.raises(Forbidden, match="only the operator"):
        profiles.set_waiver(cast.team, "default", "memory", "A laptop.", cast.ada, waived=True)
    assert "mayrun profile waive default memory" in client.get("/admin/default/").text

    profiles.set_waiver(cast.team, "default", "memory", "A laptop.", OPERATOR, waived=True)
    assert "Require it again" in client.get("/admin/default/").text
    client.post("/admin/default/", {"action": "require_wall", "name": "default", "wall": "memory"})
    assert cast.submit().status == "refused"


@pytest.mark.parametrize(
    "lose",
    [
        lambda cast: people.set_active(cast.otto, False, cast.ada),
        lambda cast: people.set_role(cast.otto, cast.team, None, cast.ada),
    ],
    ids=["disabled", "left the team"],
)
def test_tokens_stop_with_their_owner_for_good(cast, client, lose):
    agent, auditor = (owned_by(cast, cast.otto, role) for role in Token.Role)
    cast.token = Token.holding(agent)
    others = cast.submit()
    waiting = cast.submit(session=cast.open_session())

    lose(cast)
    people.set_active(cast.otto, True, OPERATOR)
    people.set_role(cast.otto, cast.team, Role.AUDITOR, OPERATOR)

    assert status_for(client, agent, f"/requests/{waiting.id}") == 401
    assert status_for(client, auditor, "/export") == 401
    assert (fresh(waiting).status, fresh(others).status) == ("withdrawn", "pending")
    assert sorted(told("token.revoked")) == [f"ada revoked the token {n}" for n in Token.Role]
    verify()


def test_an_auditor_token_stops_when_its_owner_may_no_longer_audit(cast):
    agent, auditor = (owned_by(cast, cast.ada, role) for role in Token.Role)

    people.set_role(cast.ada, cast.team, Role.AUDITOR, OPERATOR)
    assert Token.holding(auditor)
    people.set_role(cast.ada, cast.team, Role.REVIEWER, OPERATOR)

    assert Token.holding(agent)
    assert not Token.holding(auditor)


def test_an_auditor_token_needs_an_owner_who_may_audit(cast):
    with pytest.raises(Invalid, match="rita may not audit"):
        owned_by(cast, cast.rita, Token.Role.AUDITOR)
    secret = owned_by(cast, cast.otto, Token.Role.AUDITOR)
    cast.otto.memberships.update(role=Role.REVIEWER)

    teams.set_up_defaults()

    assert Token.holding(secret) is None
    assert not cast.rita.tokens.exists()


def test_a_stored_token_whose_owner_had_gone_is_revoked_at_the_start(cast):
    secret = owned_by(cast, cast.rita)
    User.objects.filter(name="rita").update(is_active=False)

    teams.set_up_defaults()

    assert Token.holding(secret) is None
    with pytest.raises(Invalid, match="rita is disabled"):
        owned_by(cast, fresh(cast.rita))


def test_an_account_with_no_team_is_the_operators(cast):
    people.set_active(cast.rita, False, cast.ada)
    people.set_role(cast.rita, cast.team, None, cast.ada)

    with pytest.raises(Forbidden, match="mayrun user role rita"):
        people.set_role(cast.rita, cast.other_team, Role.REVIEWER, cast.outsider)
    with pytest.raises(Forbidden):
        people.set_active(cast.rita, True, cast.outsider)
    people.set_active(cast.rita, True, OPERATOR)
    assert fresh(cast.rita).is_active


def test_a_bar_on_owners_refuses_a_token_that_has_none(cast):
    cast.use_policy("owner_may_approve = false")

    request = cast.submit()

    assert request.status == "refused"
    assert "this token has no owner" in message_for(request)


def test_an_ownerless_request_that_already_waits_under_the_bar_cannot_be_approved(cast):
    request = cast.submit()
    PolicyVersion.objects.update(text='version = 1\nname = "x"\nowner_may_approve = false')

    with pytest.raises(Conflict, match="this token has no owner"):
        decisions.approve(request, cast.ada, request.verdict.digest)


@pytest.mark.parametrize(
    "add",
    [
        lambda cast, team: people.add_user("cfo", PASSWORD, team, Role.ADMIN, OPERATOR),
        lambda cast, team: people.set_role(cast.rita, team, Role.REVIEWER, OPERATOR),
        lambda cast, team: tokens.create("payroll", team, OPERATOR),
        lambda cast, team: profiles.allow(team, "default", OPERATOR),
        lambda cast, team: notifications.add_destination(
            team, "pager", "unused", OPERATOR, secret="", escalations_only=False
        ),
    ],
    ids=["a new user", "a user", "a token", "a profile", "a destination"],
)
def test_the_operator_adds_nothing_to_an_admins_team_before_adopting_it(cast, add):
    finance = teams.create("finance", cast.outsider)

    with pytest.raises(Conflict, match=r"started by outsider.*mayrun team adopt finance"):
        add(cast, finance)

    assert "administered by outsider" in CliRunner().invoke(team_command, "adopt finance").output
    add(cast, finance)
    assert told("team.adopted") == ["The operator adopted the team"]


def test_single_sign_on_adds_nobody_to_an_admins_team_before_it_is_adopted(cast):
    finance = teams.create("finance", cast.outsider)
    sam = identities.Identity("https://id.example", "s-1", "sam")
    both = {"finance": Role.ADMIN, "default": Role.REVIEWER}

    with pytest.raises(Forbidden, match="mayrun team adopt finance"):
        identities.sign_in(sam, {"finance": Role.ADMIN})
    assert [each.team for each in identities.sign_in(sam, both).memberships.all()] == [cast.team]

    teams.adopt(finance)
    assert identities.sign_in(sam, both).memberships.count() == 2


def test_the_operator_is_told_whose_user_has_a_name_already(cast):
    with pytest.raises(Conflict, match="named outsider, in other"):
        people.add_user("outsider", PASSWORD, cast.team, Role.ADMIN, OPERATOR)
