"""Finds the backend that a profile names."""

import pkgutil
import threading

from sandbox.backends.base import Backend, Owner
from sandbox.profiles import BackendName, Profile

# By name, so that a console loads only the libraries of those that it uses.
_CLASSES = {
    BackendName.DOCKER: "sandbox.backends.docker:DockerBackend",
    BackendName.JUPYTER: "sandbox.backends.jupyter.backend:JupyterBackend",
    BackendName.KUBERNETES: "sandbox.backends.kubernetes.backend:KubernetesBackend",
    BackendName.AZURE: "sandbox.backends.azure.backend:AzureBackend",
    BackendName.LOCAL: "sandbox.backends.local.backend:LocalBackend",
}


def backend_class(profile: Profile) -> type[Backend]:
    found: type[Backend] = pkgutil.resolve_name(_CLASSES[profile.backend])
    return found


class Backends:
    """One of each, made when a profile first needs it."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._made: dict[BackendName, Backend] = {}
        self._lock = threading.Lock()

    def of(self, profile: Profile) -> Backend:
        with self._lock:
            if profile.backend not in self._made:
                self._made[profile.backend] = backend_class(profile)(self._owner)
            return self._made[profile.backend]

    def wait_for_removals(self, *, leaving: int = 0) -> None:
        """Return once all but that many of the sandboxes closed so far are gone."""
        self._owner.chores.wait(at_most=leaving)
