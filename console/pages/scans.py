"""Finds the sensitive values in code. Workers run this, so it imports no Django."""

from collections.abc import Mapping

from approvals.policy.sensitive.masking import Masker, Piece


def pieces(key: bytes, patterns: Mapping[str, str], texts: list[str]) -> list[list[Piece]]:
    return list(map(Masker(key, patterns).pieces, texts))
