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


class CannotRecord(Refusal):
    pass


def cannot_record(error: Exception) -> str:
    cause = getattr(error, "strerror", None) or error
    return f"The console cannot write its record ({cause}), so it runs nothing. Tell an admin."
