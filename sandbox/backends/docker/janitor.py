"""Removes granted runs' networks. Unlike a container, a network never removes itself.

As a program, it waits for its runner to end, however that happens, and then clears up after it.
"""

import json
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import closing, suppress

import docker
from docker.errors import NotFound
from docker.models.networks import Network

from sandbox.backends.docker.stream import remove
from sandbox.engine import connect

NETWORK_LABEL = "mayrun.network"


class Janitor:
    def __init__(self, labels: Mapping[str, str], host: str | None) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, json.dumps([labels, host])]
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def keep_watch(self) -> None:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                # In a session of its own, so that a signal to the runner's group misses it.
                self._process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,
                )


def networks_labelled(client: docker.DockerClient, labels: Mapping[str, str]) -> list[Network]:
    return client.networks.list(filters={"label": [f"{k}={v}" for k, v in labels.items()]})


def remove_network(client: docker.DockerClient, network: Network) -> None:
    """And the containers that were made for it, whether or not they have joined it."""
    made_for_it = {"label": f"{NETWORK_LABEL}={network.name}"}
    for container in client.containers.list(all=True, sparse=True, filters=dict(made_for_it)):
        remove(container)
    with suppress(NotFound):
        network.remove()


def _clear_up_after_the_runner() -> None:
    labels, host = json.loads(sys.argv[1])
    sys.stdin.buffer.read()
    with closing(connect(host)) as client:
        for network in networks_labelled(client, labels):
            remove_network(client, network)


if __name__ == "__main__":
    _clear_up_after_the_runner()
