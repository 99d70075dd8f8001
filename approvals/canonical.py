"""JSON in the one form that is hashed: that of RFC 8785."""

import json
from contextlib import suppress
from typing import Any

import rfc8785

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode


def dumps(value: Any) -> bytes:
    """rfc8785 escapes text in Python, which holds the interpreter for long over large code."""
    if _is_plain(value):
        with suppress(UnicodeEncodeError):
            return _encode(value).encode()
    return rfc8785.dumps(value)


def _is_plain(value: object) -> bool:
    """Python's own encoder differs only in its floats, its large integers and its order of keys."""
    if value is None or isinstance(value, str):
        return True
    if isinstance(value, int):
        return abs(value) < 2**53
    if isinstance(value, dict):
        has_plain_keys = all(isinstance(key, str) and key.isascii() for key in value)
        return has_plain_keys and all(map(_is_plain, value.values()))
    return isinstance(value, list | tuple) and all(map(_is_plain, value))
