from contextlib import suppress

from approvals import limits
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import Entry, record
from approvals.db import wakeups
from approvals.errors import Forbidden, Invalid
from approvals.models import AllowedProfile, EventKind, ProfileVersion, Team
from approvals.queries.access import (
    Administrator,
    Permission,
    System,
    ensure,
    ensure_may_add_to,
    may_allow_profile,
    operator_disallowed,
)
from approvals.text import checked_name, checked_text
from sandbox.profiles import Profile


@writing()
def define(profile: Profile, by: Administrator) -> ProfileVersion:
    """A new version voids every approval that was given under the old one."""
    if by is not System.OPERATOR:
        raise Forbidden("A profile chooses what the host runs, so only a command can define one.")
    name = checked_name(profile.name, "profile")
    definition = profile.model_dump(mode="json") | {"name": name}
    current = ProfileVersion.objects.filter(name=name, is_current=True)
    # Loading adds the keys that are newer than the stored version. One that cannot load differs.
    with suppress(ValueError):
        if (stored := current.first()) and stored.profile.model_dump(mode="json") == definition:
            return stored
    current.update(is_current=False)
    version = ProfileVersion.objects.create(name=name, definition=definition)
    record(entries.profile_defined(version))
    return version


@writing()
def allow(team: Team, name: str, by: Administrator) -> None:
    ensure_may_add_to(by, team)
    if not may_allow_profile(by, team, name):
        raise Forbidden(
            "Only the operator can allow that profile: "
            f"mayrun profile allow NAME --team {team.name}"
        )
    if not ProfileVersion.objects.filter(name=name).exists():
        raise Invalid(f"There is no profile named {name!r}. See `mayrun profile list`.")
    if AllowedProfile.objects.get_or_create(team=team, name=name)[1]:
        # Whoever follows the team's events is already past the one that defined it.
        definition = ProfileVersion.current(name).definition
        _publish(team, EventKind.PROFILE_ALLOWED, by, name=name, definition=definition)


@writing()
def disallow(team: Team, name: str, by: Administrator) -> None:
    ensure(by, Permission.ADMINISTER, team.id)
    was_allowed = team.allowed_profiles.filter(name=name).delete()[0]
    # An admin who disallowed it first could otherwise allow it again.
    is_new_bar = (
        by is System.OPERATOR
        and ProfileVersion.objects.filter(name=name).exists()
        and not operator_disallowed(team, name)
    )
    if was_allowed or is_new_bar:
        _publish(team, EventKind.PROFILE_DISALLOWED, by, name=name)


@writing()
def set_waiver(
    team: Team, name: str, wall: str, reason: str, by: Administrator, *, waived: bool
) -> None:
    """Let a team use a profile although one of its walls does not hold, or take that back."""
    ensure(by, Permission.ADMINISTER, team.id)
    if waived:
        if by is not System.OPERATOR:
            raise Forbidden(
                "Every team shares the host, so only the operator can waive a wall: "
                f"mayrun profile waive NAME WALL --reason TEXT --team {team.name}"
            )
        ensure_may_add_to(by, team)
    allowed = team.allowed_profiles.filter(name=name).first()
    if allowed is None:
        raise Invalid(f"{team.name} may not use the profile {name!r}.")
    wall = checked_name(wall, "wall")
    reason = checked_text(reason, "reason", limits.REASON_LENGTH)
    if waived and not reason:
        raise Invalid("Say why this wall may be missing. It goes on the record.")
    walls = set(allowed.waived_walls)
    allowed.waived_walls = sorted(walls | {wall} if waived else walls - {wall})
    allowed.save()
    kind = EventKind.PROFILE_WALL_WAIVED if waived else EventKind.PROFILE_WALL_REQUIRED
    _publish(team, kind, by, name=name, wall=wall, reason=reason)


def _publish(team: Team, kind: EventKind, by: Administrator, **content: object) -> None:
    record(Entry(kind=kind, by=by, team=team.id, content=content))
    wakeups.send_on_commit(wakeups.queue_group(team.id))
