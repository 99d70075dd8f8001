"""Reads the `# network: host:port` comments with which a block begins."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sandbox.blocks import Block

_COMMENT = re.compile(r"#+[ \t]*network[ \t]*:(.*)", re.IGNORECASE)
_WITH_PORT = re.compile(r"[a-z][\d_-]*:\d|\]:\d|\.\d+:\d")
_WITHOUT_PORT = re.compile(r"\w\.[a-z]|://|\d\.\d+\.\d+\.\d")


class Ask(NamedTuple):
    block: int  # counted from 0
    line: int  # counted from 1 within the block
    # As written, in lower case. Only a profile can say whether it is one.
    hosts: tuple[str, ...]


def asks_in(blocks: Sequence[Block]) -> Iterator[Ask]:
    for index, block in enumerate(blocks):
        for number, line in enumerate(map(str.strip, block.code.split("\n")), 1):
            if not block.is_code or (line and not line.startswith("#")):
                break
            if (comment := _COMMENT.match(line)) and (hosts := _hosts_in(comment[1])):
                yield Ask(index, number, hosts)


def hosts_asked(blocks: Sequence[Block]) -> tuple[str, ...]:
    return tuple(sorted({host for ask in asks_in(blocks) for host in ask.hosts}))


def _hosts_in(text: str) -> tuple[str, ...]:
    """`# Network: two dense layers` is prose, and asks for nothing."""
    words = [word.strip("\"'`.") for word in re.findall(r"[^\s,;]+", text.lower())]
    hosts = [word for word in words if _WITH_PORT.search(word) or _WITHOUT_PORT.search(word)]
    is_ask = hosts == words or any(map(_WITH_PORT.search, hosts))
    return tuple(dict.fromkeys(hosts)) if is_ask else ()
