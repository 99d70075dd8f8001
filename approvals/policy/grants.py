"""A finding at each comment that asks for a host."""

from collections.abc import Sequence
from itertools import islice

from approvals.policy.findings import Category, Finding
from sandbox.blocks import Block
from sandbox.network.asks import asks_in
from sandbox.network.settings import MAX_HOSTS


def grant_findings(blocks: Sequence[Block]) -> list[Finding]:
    return [
        Finding(ask.block, ask.line, Category.NETWORK, _message(ask.hosts))
        for ask in islice(asks_in(blocks), MAX_HOSTS)
    ]


def _message(hosts: Sequence[str]) -> str:
    named = ", ".join(f"`{host}`" for host in hosts)
    return f"Asks for access to {named}. Only a person can grant that, for one run."
