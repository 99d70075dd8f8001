"""Connects to the Docker engine that DOCKER_HOST names, or else the current Docker context."""

from typing import Any

import docker
import docker.errors
import requests
from docker.transport import UnixHTTPAdapter

from sandbox.jobs import SandboxUnavailable

ENGINE_ERRORS = (docker.errors.DockerException, requests.RequestException, OSError)
# An image that Mayrun built lists its packages here.
PACKAGES_LABEL = "mayrun.packages"

_LOCAL_URL = "http+docker://localhost"
_KEPT_CONNECTIONS = 32


class _OnePool(UnixHTTPAdapter):
    """docker-py keeps a pool for each URL, so each container would leave connections open."""

    def get_connection(self, url: Any, proxies: Any = None) -> Any:
        return super().get_connection(_LOCAL_URL, proxies)


def connect(host: str | None = None, *, timeout: int = 60) -> docker.DockerClient:
    try:
        client = (
            docker.DockerClient(host, timeout=timeout) if host else docker.from_env(timeout=timeout)
        )
    except ENGINE_ERRORS as error:
        if _is_of_settings(error):
            raise SandboxUnavailable(
                f"Docker's settings cannot be used: {str(error).rstrip('.')}. Check DOCKER_HOST, "
                "or else the current Docker context."
            ) from error
        raise unavailable(error) from error
    if isinstance(usual := client.api.get_adapter(client.api.base_url), UnixHTTPAdapter):
        usual.close()
        socket_url = f"http+unix://{usual.socket_path}"
        client.api.mount(
            "http+docker://", _OnePool(socket_url, timeout, max_pool_size=_KEPT_CONNECTIONS)
        )
    return client


def _is_of_settings(error: Exception) -> bool:
    """An address or a certificate that is refused, as against an engine that does not answer."""
    cause = error.__cause__
    is_of_a_call = isinstance(cause, requests.RequestException)
    return not is_of_a_call or isinstance(cause, requests.exceptions.SSLError)


def unavailable(error: Exception) -> SandboxUnavailable:
    """Turn a low-level failure into its cause and the next step."""
    if isinstance(error, docker.errors.APIError):
        return SandboxUnavailable(f"Docker refused: {error.explanation}. Run `mayrun doctor`.")
    if "PermissionError" in str(error):
        return SandboxUnavailable(
            "This user may not use Docker. Add it to the docker group, or set DOCKER_HOST."
        )
    return SandboxUnavailable("Docker is not running. Start it, or set DOCKER_HOST.")
