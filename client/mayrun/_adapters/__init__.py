"""One module or folder for each framework. `tool.py` is the shortest: start a new one from it.

An adapter takes a `Gateway`, turns its framework's code into blocks for `run`, and turns the
result back. `Session` gets one member that imports the adapter and hands it the gateway.
"""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing_extra(extra: str, part: str) -> Iterator[None]:
    """Put around a framework's imports, so that a failure says what to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{part} needs Mayrun's `{extra}` extra ({error}). In a clone, run: "
            f'pip install "./client[{extra}]" (or ".[{extra}]" for the full install).',
            name=error.name,
        ) from None
