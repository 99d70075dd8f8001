"""Two-step sign-in for local accounts. allauth keeps the secrets and checks the codes."""

from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, validate_totp_code

from approvals.actions import people, sign_ins
from approvals.actions.sign_ins import Failure, Means
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import EventKind, Team, User
from approvals.queries.access import Administrator, Permission, ensure


@writing()
def set_up(user: User, secret: str, code: str) -> list[str]:
    """Return the recovery codes."""
    if not user.is_local:
        raise Forbidden("Your identity provider decides how you sign in.")
    if user.has_totp:
        raise Conflict("Two-step sign-in is already set up.")
    if not validate_totp_code(secret, code):
        raise Invalid("That code is wrong. Enter the one that the app shows now.")
    # Spends the code, so that whoever saw it typed cannot sign in with it.
    TOTP.activate(user, secret).validate_code(code)
    people.sign_out_everywhere(user)
    people.record_for_each_team(user, EventKind.USER_TOTP_SET_UP, user)
    return list(RecoveryCodes.activate(user).get_unused_codes())


def sign_in(user: User, code: str) -> Means:
    with writing():
        if means := _spend(user, code):
            sign_ins.note_success(user, means)
            return means
    raise _wrong_code(user)


def renew_recovery_codes(user: User, code: str) -> list[str]:
    with writing():
        if _spend(user, code):
            Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).delete()
            people.record_for_each_team(user, EventKind.USER_RECOVERY_CODES_RENEWED, user)
            return list(RecoveryCodes.activate(user).get_unused_codes())
    raise _wrong_code(user)


def remove_own(user: User, code: str) -> None:
    with writing():
        if _spend(user, code):
            _remove(user, by=user)
            return
    raise _wrong_code(user)


@writing()
def reset(user: User, by: Administrator) -> None:
    if user == by:
        raise Forbidden("Remove your own two-step sign-in on your account page.")
    people.ensure_manages(by, user)
    if not user.has_totp:
        raise Conflict(f"{user.name} has not set up two-step sign-in.")
    _remove(user, by)


@writing()
def set_required(team: Team, required: bool, by: Administrator) -> None:
    ensure(by, Permission.ADMINISTER, team.id)
    if Team.objects.filter(id=team.id, requires_totp=not required).update(requires_totp=required):
        kind = EventKind.TEAM_TOTP_REQUIRED if required else EventKind.TEAM_TOTP_OPTIONAL
        record(Entry(kind=kind, by=by, team=team.id))


def recovery_codes_left(user: User) -> int:
    stored = Authenticator.objects.get(user=user, type=Authenticator.Type.RECOVERY_CODES)
    return len(RecoveryCodes(stored).get_unused_codes())


def _spend(user: User, code: str) -> Means | None:
    for stored in Authenticator.objects.filter(user=user):
        is_app = stored.type == Authenticator.Type.TOTP
        if (TOTP if is_app else RecoveryCodes)(stored).validate_code(code):
            return Means.TOTP if is_app else Means.RECOVERY_CODE
    return None


def _wrong_code(user: User) -> Invalid:
    sign_ins.note_failure(user, Failure.CODE)
    return Invalid("That code is wrong, or was used already. Try the app's next one.")


def _remove(user: User, by: Administrator) -> None:
    Authenticator.objects.filter(user=user).delete()
    people.sign_out_everywhere(user)
    people.record_for_each_team(user, EventKind.USER_TOTP_REMOVED, by)
