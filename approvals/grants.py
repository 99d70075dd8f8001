"""What a model or a reviewer is told about the hosts that a profile can grant."""

from collections.abc import Sequence

from sandbox.blocks import Block
from sandbox.network.asks import hosts_asked
from sandbox.notices import NO_NETWORK
from sandbox.profiles import Profile

_NAMED = 5
_NAME_LENGTH = 100


def obstacle_to_grant(blocks: Sequence[Block], profile: Profile) -> str:
    offered = profile.network.hosts if profile.network else ()
    if not (lacking := [host for host in hosts_asked(blocks) if host not in offered]):
        return ""
    named = ", ".join(repr(host[:_NAME_LENGTH]) for host in lacking[:_NAMED])
    named += f" and {len(lacking) - _NAMED:,} more" * (len(lacking) > _NAMED)
    cause = f"It asks for network access to {named}, which the profile {profile.name} cannot grant."
    if not offered:
        return f"{cause} Remove the `# network:` comment, and work without the network."
    return f"{cause} Remove the `# network:` comment, or change it. {_how_to_ask(offered)}"


def with_advice(notices: Sequence[str], profile: Profile) -> list[str]:
    """Code that failed for want of a network is told how to ask for one."""
    if profile.network and NO_NETWORK in notices:
        return [*notices, _how_to_ask(profile.network.hosts)]
    return list(notices)


def _how_to_ask(offered: Sequence[str]) -> str:
    return (
        f"A person can grant these for one run: {', '.join(offered)}. "
        f"To ask, begin the code with a comment such as `# network: {offered[0]}`."
    )
