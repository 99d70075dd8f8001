class MayrunError(Exception):
    """A session could not be opened, or a file could not be read. The message says what to do."""


class Refused(MayrunError):
    """The console answered, and said no."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Unreachable(MayrunError):
    """The console did not answer, so the call may or may not have taken effect."""
