"""The Merkle tree of RFC 9162, kept as the roots of its complete subtrees.

Leaves are numbered from 1. Leaf n completes one subtree for each power of two that divides n.
"""

import hashlib
from collections.abc import Iterable, Sequence

HASH_BYTES = 32


def leaf_hash(leaf: bytes) -> bytes:
    return hashlib.sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


def left_neighbours(number: int) -> list[int]:
    """The leaves that end the subtrees which leaf `number` joins, smallest subtree first."""
    height = (number & -number).bit_length() - 1
    return [number - (1 << level) for level in range(height)]


def completed_hashes(leaf: bytes, left_roots: Iterable[bytes]) -> bytes:
    """The leaf's hash, then the root of each subtree that it completes."""
    hashes = [leaf_hash(leaf)]
    for left in left_roots:
        hashes.append(node_hash(left, hashes[-1]))
    return b"".join(hashes)


def largest(hashes: bytes | memoryview) -> bytes:
    return bytes(hashes[-HASH_BYTES:])


def subtrees_of(start: int, end: int) -> list[tuple[int, int]]:
    """The last leaf and the height of each complete subtree over the leaves after `start`."""
    subtrees = []
    while start < end:
        height = min(end - start, start & -start or end).bit_length() - 1
        start += 1 << height
        subtrees.append((start, height))
    return subtrees


def path_spans(number: int, size: int) -> list[tuple[int, int]]:
    """The spans of leaves whose roots prove that leaf `number` is in the tree, lowest first."""
    spans, start, end = [], 0, size
    while end - start > 1:
        split = start + (1 << (end - start - 1).bit_length() - 1)
        if number <= split:
            spans.append((split, end))
            end = split
        else:
            spans.append((start, split))
            start = split
    return spans[::-1]


def root_of(peaks: Sequence[bytes]) -> bytes:
    """Join the roots of complete subtrees, given from left to right."""
    if not peaks:
        return hashlib.sha256().digest()
    root = peaks[-1]
    for peak in reversed(peaks[:-1]):
        root = node_hash(peak, root)
    return root


class GrowingTree:
    """Follows a tree leaf by leaf, in memory that grows with its height only."""

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size = size
        self._peaks = list(peaks)

    def append(self, leaf: bytes) -> bytes:
        return self.append_subtree(leaf_hash(leaf), 0)

    def append_subtree(self, root: bytes, height: int) -> bytes:
        """Gives that root, and then the root of each larger subtree that it completes."""
        if self.size % (1 << height):
            raise ValueError(f"No subtree of height {height} starts after leaf {self.size}.")
        self.size += 1 << height
        hashes, size = root, self.size >> height
        while size % 2 == 0:
            root = node_hash(self._peaks.pop(), root)
            hashes, size = hashes + root, size // 2
        self._peaks.append(root)
        return hashes

    @property
    def root(self) -> bytes:
        return root_of(self._peaks)
