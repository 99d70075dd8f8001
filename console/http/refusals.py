"""The HTTP status and error code of each kind of refusal."""

from approvals import errors

_KINDS: dict[type[errors.Refusal], tuple[int, str]] = {
    errors.Invalid: (400, "invalid"),
    errors.BadToken: (401, "bad_token"),
    errors.TokenExpired: (401, "token_expired"),
    errors.Forbidden: (403, "forbidden"),
    errors.Conflict: (409, "conflict"),
    errors.SessionEnded: (409, "session_ended"),
    errors.TooLarge: (413, "too_large"),
    errors.TooFast: (429, "too_fast"),
    errors.TooManyOpen: (429, "too_many_open"),
    errors.StorageFull: (429, "storage_full"),
    errors.Unavailable: (503, "unavailable"),
    errors.CannotRecord: (507, "cannot_record"),
}


def status_of(refusal: errors.Refusal) -> int:
    return _kind(refusal)[0]


def code_of(refusal: errors.Refusal) -> str:
    return _kind(refusal)[1]


def _kind(refusal: errors.Refusal) -> tuple[int, str]:
    return next(_KINDS[kind] for kind in type(refusal).__mro__ if kind in _KINDS)
