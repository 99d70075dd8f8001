from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtra(Exception):
    """A part of Mayrun is used whose libraries were not installed."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Put around an optional library's imports, so that a failure says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{purpose} needs the `{extra}` extra. "
            f"In a clone of Mayrun, run: pip install '.[{extra}]'"
        ) from error
