"""Why an action was refused. Each message is written for whoever asked."""


class Refusal(Exception):
    pass


class Invalid(Refusal):
    pass


class TooLarge(Refusal):
    pass


class Forbidden(Refusal):
    pass


class Conflict(Refusal):
    """The thing is no longer in the state that the caller saw."""


class SessionEnded(Conflict):
    pass


class BadToken(Refusal):
    pass


class TokenExpired(BadToken):
    pass


class OverLimit(Refusal):
    """The token has used up something. The same call may pass in `retry_after` seconds."""

    retry_after: int


class TooFast(OverLimit):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TooManyOpen(OverLimit):
    retry_after = 5


class StorageFull(OverLimit):
    # Retention, which frees files with no admin's help, moves on once a day.
    retry_after = 24 * 60 * 60


class Unavailable(Refusal):
    """The database or the store did not answer. The same call may pass in a moment."""


class CannotRecord(Refusal):
    pass


def cannot_record(error: Exception) -> str:
    cause = getattr(error, "strerror", None) or error
    return f"The console cannot write its record ({cause}), so it runs nothing. Tell an admin."
