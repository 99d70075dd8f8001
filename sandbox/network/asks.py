"""Reads the `# network: host:port` comments with which a block begins."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from sandbox.blocks import Block

# Of all such comments in a request. They are read several times, and under the write lock.
MAX_LENGTH = 20_000

_OPENING = re.compile(r"(?:\s*+#.*+)*+")
_COMMENT = re.compile(r"^[^\S\n]*+#++[ \t]*+network[ \t]*+:(.*)", re.IGNORECASE | re.MULTILINE)
_WITH_PORT = re.compile(r"[a-z][\d_-]*:\d|\]:\d|\.\d+:\d")
_WITHOUT_PORT = re.compile(r"\w\.[a-z]|://|\d\.\d+\.\d+\.\d")


class Ask(NamedTuple):
    block: int  # counted from 0
    line: int  # counted from 1 within the block
    # As written, in lower case. Only a profile can say whether it is one.
    hosts: tuple[str, ...]


def asks_in(blocks: Sequence[Block]) -> Iterator[Ask]:
    for index, block in enumerate(blocks):
        line, start = 1, 0
        for comment in _comments_in(block):
            line, start = line + block.code.count("\n", start, comment.start()), comment.start()
            if hosts := _hosts_in(comment[1]):
                yield Ask(index, line, hosts)


def asks_are_too_long(blocks: Sequence[Block]) -> bool:
    lengths = (len(comment[0]) for block in blocks for comment in _comments_in(block))
    return any(total > MAX_LENGTH for total in accumulate(lengths))


def _comments_in(block: Block) -> Iterator[re.Match[str]]:
    opening = _OPENING.match(block.code) if block.is_code else None
    return _COMMENT.finditer(block.code, 0, opening.end() if opening else 0)


def hosts_asked(blocks: Sequence[Block]) -> tuple[str, ...]:
    return tuple(sorted({host for ask in asks_in(blocks) for host in ask.hosts}))


def _hosts_in(text: str) -> tuple[str, ...]:
    """`# Network: two dense layers` is prose, and asks for nothing."""
    words = [word.strip("\"'`.") for word in re.findall(r"[^\s,;]+", text.lower())]
    hosts = [word for word in words if _WITH_PORT.search(word) or _WITHOUT_PORT.search(word)]
    is_ask = hosts == words or any(map(_WITH_PORT.search, hosts))
    return tuple(dict.fromkeys(hosts)) if is_ask else ()
