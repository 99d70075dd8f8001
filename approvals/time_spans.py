"""How long something waits, as pages and notifications say it."""

# Each unit, its seconds, and how many of it there must be before it is used.
_UNITS = (("days", 86400, 3), ("h", 3600, 2), ("min", 60, 1))


def time_span(seconds: int) -> str:
    """Rounded down, so that nobody counts on time that there is not. page.js does the same."""
    for unit, length, least in _UNITS:
        if seconds >= least * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"
