"""Checks a Mayrun receipt offline. docs/reference/receipts.md has the format and each check."""


class NotProven(Exception):
    """The evidence does not show what it claims to. The message says where it fails."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise NotProven(fault)
