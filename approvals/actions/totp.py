"""Two-step sign-in for local accounts: an app's codes (RFC 6238), and recovery codes."""

import base64
import hmac
import re
import secrets
import time
from collections.abc import Iterable

from cryptography.fernet import InvalidToken
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.core.cache import cache
from django.utils.crypto import constant_time_compare

from approvals.actions import people, sign_ins
from approvals.actions.sign_ins import Failure, Means
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.db.encryption import cipher
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Authenticator, EventKind, Team, User
from approvals.queries.access import Administrator, Permission, ensure

STEP_SECONDS = 30
RECOVERY_CODES = 10
_PURPOSE = "mayrun.totp"


def new_secret() -> str:
    """Encrypted, as every function here takes it."""
    return _encrypt(base64.b32encode(secrets.token_bytes(20)).decode())


def decrypt(stored: str) -> str:
    try:
        return cipher(_PURPOSE).decrypt(stored).decode()
    except InvalidToken:
        raise Conflict(
            "The console's secret key has changed, so it cannot check your codes. The operator "
            "can put the old key back, or run: mayrun user reset-totp NAME"
        ) from None


@writing()
def set_up(user: User, secret: str, code: str) -> list[str]:
    """Return the recovery codes."""
    if not user.is_local:
        raise Forbidden("Your identity provider decides how you sign in.")
    if user.has_totp:
        raise Conflict("Two-step sign-in is already set up.")
    if not (shown := _match(code, _app_codes(secret))):
        raise Invalid("That code is wrong. Enter the one that the app shows now.")
    # Spends the code, so that whoever saw it typed cannot sign in with it.
    _spend_app_code(user, shown)
    people.sign_out_everywhere(user)
    people.record_for_each_team(user, EventKind.USER_TOTP_SET_UP, user)
    return _new_recovery_codes(Authenticator(user=user, secret=secret))


def sign_in(user: User, code: str) -> Means:
    with writing():
        if means := _spend(user, code):
            sign_ins.note_success(user, means)
            return means
    raise _wrong_code(user)


def renew_recovery_codes(user: User, code: str) -> list[str]:
    with writing():
        if _spend(user, code):
            people.record_for_each_team(user, EventKind.USER_RECOVERY_CODES_RENEWED, user)
            return _new_recovery_codes(user.authenticator_set.get())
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
    return len(_unused_recovery_codes(user.authenticator_set.get()))


def _spend(user: User, code: str) -> Means | None:
    """Call it inside `writing`, so that two browsers cannot spend one recovery code."""
    stored = Authenticator.objects.filter(user=user).first()
    if stored is None:
        return None
    if shown := _match(code, _app_codes(stored.secret)):
        return Means.TOTP if _spend_app_code(user, shown) else None
    unused = _unused_recovery_codes(stored)
    if found := _match(code, unused):
        stored.recovery_used |= unused[found]
        stored.save()
        return Means.RECOVERY_CODE
    return None


def _match(typed: str, codes: Iterable[str]) -> str | None:
    plain = re.sub(r"[\W_]", "", typed)
    return next((code for code in codes if constant_time_compare(code, plain)), None)


def _app_codes(secret: str) -> list[str]:
    """The app's clock may be a step out."""
    app = TOTP(base64.b32decode(decrypt(secret)), 6, SHA1(), STEP_SECONDS)
    now = time.time()
    return [app.generate(now + steps * STEP_SECONDS).decode() for steps in (-1, 0, 1)]


def _spend_app_code(user: User, code: str) -> bool:
    # Redis outlives an upgrade, so under another key a code that was just used would work again.
    return cache.add(f"allauth.mfa.totp.used?user={user.id}&code={code}", "y", 3 * STEP_SECONDS)


def _new_recovery_codes(stored: Authenticator) -> list[str]:
    stored.recovery_seed, stored.recovery_used = _encrypt(secrets.token_hex(40)), 0
    stored.save()
    return list(_unused_recovery_codes(stored))


def _unused_recovery_codes(stored: Authenticator) -> dict[str, int]:
    """Each with its bit. People have them on paper, so a seed must always give the same codes."""
    seed, message, unused = decrypt(stored.recovery_seed).encode(), b"", {}
    for number in range(RECOVERY_CODES):
        message += b"%3d," % number
        value = int.from_bytes(hmac.digest(seed, message, "sha1")[:6])
        if not stored.recovery_used & (bit := 1 << number):
            unused[f"{value % 10**12:012}"] = bit
    return unused


def _encrypt(text: str) -> str:
    return cipher(_PURPOSE).encrypt(text.encode()).decode()


def _wrong_code(user: User) -> Invalid:
    sign_ins.note_failure(user, Failure.CODE)
    return Invalid("That code is wrong, or was used already. Try the app's next one.")


def _remove(user: User, by: Administrator) -> None:
    Authenticator.objects.filter(user=user).delete()
    people.sign_out_everywhere(user)
    people.record_for_each_team(user, EventKind.USER_TOTP_REMOVED, by)
