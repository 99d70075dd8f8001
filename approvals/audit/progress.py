"""How verify tells its caller how far it has come."""

from collections.abc import Callable

# What is being checked, such as "events"; how many of them are done; and how many there are.
Progress = Callable[[str, int, int], None]


def unreported(subject: str, done: int, total: int) -> None:
    """For a caller with nobody to tell."""
