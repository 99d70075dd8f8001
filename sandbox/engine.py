"""Connects to the Docker engine that the environment names."""

import docker
import docker.errors
import requests

from sandbox.jobs import SandboxUnavailable

ENGINE_ERRORS = (docker.errors.DockerException, requests.RequestException, OSError)


def connect(host: str | None = None, *, timeout: int = 60) -> docker.DockerClient:
    try:
        if host:
            return docker.DockerClient(host, timeout=timeout, max_pool_size=32)
        return docker.from_env(timeout=timeout, max_pool_size=32)
    except ENGINE_ERRORS as error:
        raise unavailable(error) from error


def unavailable(error: Exception) -> SandboxUnavailable:
    """Turn a low-level failure into its cause and the next step."""
    if isinstance(error, docker.errors.APIError):
        return SandboxUnavailable(f"Docker refused: {error.explanation}. Run `mayrun doctor`.")
    if "PermissionError" in str(error):
        return SandboxUnavailable(
            "This user may not use Docker. Add it to the docker group, or set DOCKER_HOST."
        )
    return SandboxUnavailable("Docker is not running. Start it, or set DOCKER_HOST.")
