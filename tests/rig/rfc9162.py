"""RFC 9162, section 2.1, written from its definitions and sharing nothing with the product."""

import hashlib


def merkle_tree_hash(leaves):
    if len(leaves) < 2:
        return hashlib.sha256(b"\0" + leaves[0] if leaves else b"").digest()
    split = _split(len(leaves))
    halves = merkle_tree_hash(leaves[:split]) + merkle_tree_hash(leaves[split:])
    return hashlib.sha256(b"\1" + halves).digest()


def inclusion_path(index, leaves):
    if len(leaves) == 1:
        return []
    split = _split(len(leaves))
    if index < split:
        return [*inclusion_path(index, leaves[:split]), merkle_tree_hash(leaves[split:])]
    return [*inclusion_path(index - split, leaves[split:]), merkle_tree_hash(leaves[:split])]


def _split(size):
    split = 1
    while split * 2 < size:
        split *= 2
    return split
