"""How the client tells of trouble: its errors, and its log."""

import logging

logger = logging.getLogger("mayrun")


class MayrunError(Exception):
    """A session could not be opened, or a file could not be read. The message says what to do."""


class Refused(MayrunError):
    """The console answered, and said no."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        # An earlier attempt got no answer, so the call may have taken effect after all.
        self.follows_silence = False


class Throttled(Refused):
    """The console, or a proxy, wants the call again later."""

    def __init__(self, code: str, message: str, seconds: float) -> None:
        super().__init__(code, message)
        self.seconds = seconds


class Unreachable(MayrunError):
    """The console did not answer, so the call may or may not have taken effect."""

    # False if no attempt even got a connection.
    follows_silence = True
