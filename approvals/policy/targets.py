from collections.abc import Sequence

from approvals.policy.findings import Finding
from sandbox.blocks import Block


def with_targets(blocks: Sequence[Block], findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(findings)
