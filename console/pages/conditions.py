"""Which facts about a request's sandbox are unusual, and which can fold away."""

from typing import NamedTuple

from approvals import limits
from approvals.models import Session, Verdict
from sandbox.profiles import DEFAULT_PROFILE


class Facts(NamedTuple):
    """By the names that `sandbox_facts.html` gives them."""

    unusual: list[str]
    usual: list[str]

    @property
    def every(self) -> list[str]:
        return self.unusual + self.usual


def facts_of(verdict: Verdict, session: Session) -> Facts:
    """Usual is what the built-in profile gives. Outside a container, its limits do not hold."""
    profile, default = verdict.self_test.profile.profile, DEFAULT_PROFILE
    caps, usual, is_outside = profile.limits, default.limits, profile.is_containerless
    stands_out = {
        "network": is_outside or verdict.network,
        "time": session.timeout != limits.DEFAULT_TIMEOUT,
        "memory": is_outside or caps.memory_mib != usual.memory_mib,
        "cpu": is_outside or (caps.cpus, caps.processes) != (usual.cpus, usual.processes),
        "workspace": is_outside or caps.workspace_mib != usual.workspace_mib,
        "profile": (profile.name, profile.runtime) != (default.name, default.runtime),
        "backend": profile.backend != default.backend,
        "kernel": verdict.kernel,
        "image": profile.image != default.image,
        "policy": profile.has_no_walls,
        "digest": False,
    }
    unusual = [name for name, does in stands_out.items() if does]
    return Facts(unusual, [name for name in stands_out if name not in unusual])
