"""Finds the backend that a profile names."""

import pkgutil
import threading
from dataclasses import replace

from sandbox.backends.background import BackgroundTasks
from sandbox.backends.base import Backend, Owner
from sandbox.profiles import BackendName, Profile

# By name, so that a console loads only the libraries of those that it uses.
_CLASSES = {
    BackendName.DOCKER: "sandbox.backends.docker.backend:DockerBackend",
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
        # Apart, so that a platform whose removals hang holds up no other's starts.
        self._background = {name: BackgroundTasks(owner.background) for name in BackendName}
        self._background[BackendName.JUPYTER] = self._background[BackendName.DOCKER]

    def of(self, profile: Profile) -> Backend:
        with self._lock:
            if profile.backend not in self._made:
                owner = replace(self._owner, background=self._background[profile.backend])
                self._made[profile.backend] = backend_class(profile)(owner)
            return self._made[profile.backend]

    def wait_for_room(self, profile: Profile, *, leaving: int) -> None:
        """Return once all but that many of those closed on the profile's platform are gone."""
        self._background[profile.backend].wait(at_most=leaving)

    def wait_for_removals(self) -> None:
        """Return once every sandbox closed so far is gone."""
        self._owner.background.wait(at_most=0)
