"""The HTTP status and error code of each kind of refusal."""

from approvals import errors

_KINDS: dict[type[errors.Refusal], tuple[int, str]] = {
    errors.Invalid: (400, "invalid"),
    errors.Forbidden: (403, "forbidden"),
    errors.Conflict: (409, "conflict"),
    errors.SessionEnded: (409, "session_ended"),
    errors.CannotRecord: (507, "cannot_record"),
    errors.TooLarge: (413, "too_large"),
}


def status_of(refusal: errors.Refusal) -> int:
    return _KINDS[type(refusal)][0]


def code_of(refusal: errors.Refusal) -> str:
    return _KINDS[type(refusal)][1]
