"""Loaded by each Python that a run starts, before the code. `start.install` is the way in.

`loader.py` keeps these modules out of the code's sight. A fresh interpreter compiles each on its
first import, so a module imports at its top only what every run needs and Python has loaded.
"""

# Python has these before it looks beside a script, so no file takes their place.
IRREPLACEABLE = frozenset(
    {
        *("__future__", "__main__", "abc", "builtins", "codecs", "encodings", "genericpath", "io"),
        *("marshal", "os", "posix", "posixpath", "site", "stat", "sys", "time", "zipimport"),
    }
)


def ends_in_print(source: bytes) -> bool:
    """Most blocks do, and so have no last value to look for."""
    return source.rstrip().rpartition(b"\n")[2].startswith(b"print(")
