"""Why a call gave no result."""

from approvals.errors import TooLarge, Unavailable


class Failed(TooLarge):
    """Its worker passed a limit, or died."""


class Busy(Unavailable):
    """It could not be given a worker just now."""
