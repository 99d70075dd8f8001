"""A deepagents backend. `execute` is reviewed code, and its file tools use the file API."""

from mayrun._adapters import needing_extra
from mayrun._gateway import Gateway

with needing_extra("deepagents", "session.deepagents_backend"):
    from deepagents.backends import CompositeBackend, StateBackend
    from deepagents.backends.protocol import (
        GlobResult,
        GrepResult,
        SandboxBackendProtocol,
    )

    from mayrun._adapters.deepagents.sandbox import Sandbox

OFFLOADED = "/offloaded"


class Offloaded(StateBackend):
    """Old history and long tool results. The model has had them, and they are no work of its own.

    So they stay in the graph's state, out of the user's folder and the reviewers' queue.
    """

    # A search from `/` comes here too, even outside a graph, where there is no state.

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        try:
            return super().glob(pattern, path)
        except RuntimeError:
            return GlobResult(matches=[])

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        try:
            return super().grep(pattern, path, glob, max_count=max_count)
        except RuntimeError:
            return GrepResult(matches=[])


class Backend(CompositeBackend, SandboxBackendProtocol):
    def __init__(self, sandbox: Sandbox) -> None:
        super().__init__(sandbox, {f"{OFFLOADED}/": Offloaded()}, artifacts_root=OFFLOADED)
        self._sandbox = sandbox

    @property
    def id(self) -> str:
        return self._sandbox.id


def backend_for(gateway: Gateway, *, overwrite: bool = False) -> Backend:
    return Backend(Sandbox(gateway, overwrite=overwrite))
