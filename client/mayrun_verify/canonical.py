"""JSON in the one form that is hashed: that of RFC 8785."""

import json
from contextlib import suppress
from typing import Any

import rfc8785

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode


def dumps(value: Any) -> bytes:
    """rfc8785 escapes text in Python, which holds the interpreter for long over large code."""
    with suppress(_NotPlain, UnicodeEncodeError):
        return _encode(_plain(value)).encode()
    return rfc8785.dumps(value)


class _NotPlain(Exception):
    pass


def _plain(value: object) -> object:
    """Python's own encoder differs only in its floats, its large integers and its order of keys."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict) and all(isinstance(key, str) and key.isascii() for key in value):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, int) and abs(value) < 2**53:
        return value
    # In this range neither writes an exponent. Every profile has a float.
    if isinstance(value, float) and 0.001 <= abs(value) < 2**53:
        return int(value) if value.is_integer() else value
    raise _NotPlain
