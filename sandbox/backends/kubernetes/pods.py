"""One pod's life, and what its status means. Nothing ever restarts or replaces a pod."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from sandbox.backends.kubernetes.api import Namespace, NotFound, Object, quoted
from sandbox.jobs import ImageMissing, SandboxUnavailable

_STATUS_SECONDS = 5
_REMOVAL_SECONDS = 15
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_CREATION_FAILURES = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_DELETED = "Its pod was deleted or evicted."


class End(NamedTuple):
    cause: str
    out_of_memory: bool = False


class Pod:
    def __init__(self, namespace: Namespace, name: str) -> None:
        self.namespace, self.name = namespace, name
        self.node = self.address = ""

    def wait_until_running(self, seconds: int) -> None:
        for _ in _polls(seconds):
            try:
                pod = self.namespace.pod(self.name)
            except NotFound:
                raise SandboxUnavailable(f"The sandbox did not start. {_DELETED}") from None
            if failure := _failure_to_start(pod):
                raise failure
            if "running" in _state(pod) and (address := pod["status"].get("podIP")):
                self.node, self.address = pod["spec"]["nodeName"], address
                return
        raise SandboxUnavailable(_why_late(pod, seconds))

    def end(self) -> End:
        """Why its stream ended. The node takes a moment to report."""
        try:
            for _ in _polls(_STATUS_SECONDS):
                if end := _end_of(self.namespace.pod(self.name)):
                    return end
        except NotFound:
            return End(_DELETED)
        except SandboxUnavailable:
            return End("The Kubernetes API server went away, and the pod's stream with it.")
        return End(f"The stream to its pod broke, at the API server or at the node {self.node}.")

    def remove(self) -> None:
        """Return once it is gone. If the API server is away, that is left to a sweep."""
        with suppress(SandboxUnavailable):
            self.namespace.delete_pod(self.name)
            for _ in _polls(_REMOVAL_SECONDS):
                self.namespace.pod(self.name)
            # Its node is silent. Should it come back, it ends the pods that it finds forgotten.
            self.namespace.delete_pod(self.name, force=True)


def _polls(seconds: float) -> Iterator[None]:
    """At least once, and less often as time passes."""
    began = time.monotonic()
    yield
    while (waited := time.monotonic() - began) < seconds:
        time.sleep(min(0.2 + waited / 20, 2))
        yield


def _state(pod: Object) -> Object:
    return dict((pod["status"].get("containerStatuses") or [{}])[0].get("state", {}))


def _condition(pod: Object, kind: str) -> Object:
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == kind), {})


def _words(about: Object) -> str:
    return quoted(about.get("message") or about.get("reason") or "No reason was given")


def _failure_to_start(pod: Object) -> SandboxUnavailable | None:
    state, image = _state(pod), pod["spec"]["containers"][0]["image"]
    stuck = state.get("waiting") or state.get("terminated") or {}
    said = stuck.get("message", "")
    if stuck.get("reason") in _PULL_FAILURES:
        # Only an image that is really gone may end the sessions that began with it.
        is_gone = "not found" in said and "no match for platform" not in said
        kind = ImageMissing if is_gone else SandboxUnavailable
        return kind(
            f"The node could not pull the image {image}. Push it for the node's architecture, or "
            "give the namespace a pull secret. "
            f"Kubernetes says: {quoted(said.replace(image, 'IMAGE'))}"
        )
    if "executable file not found" in said:
        return SandboxUnavailable(
            f"The image {image} has no `python3` on its PATH. Use an image with Python."
        )
    if stuck.get("reason") in _CREATION_FAILURES:
        return SandboxUnavailable(f"The sandbox did not start. Kubernetes says: {_words(stuck)}")
    if end := _end_of(pod):
        return SandboxUnavailable(f"The sandbox did not start. {end.cause}")
    return None


def _why_late(pod: Object, seconds: int) -> str:
    if node := pod["spec"].get("nodeName"):
        return (
            f"The node {node} did not start the sandbox within {seconds} s. Look at the events in "
            f"the namespace {pod['metadata']['namespace']}, or raise `start_seconds`. "
            f"Kubernetes says: {_words(_state(pod).get('waiting', {}))}"
        )
    return (
        f"No node could take the sandbox within {seconds} s. Try again later, or add nodes. "
        f"Kubernetes says: {_words(_condition(pod, 'PodScheduled'))}"
    )


def _end_of(pod: Object) -> End | None:
    status, disruption = pod["status"], _condition(pod, "DisruptionTarget")
    if disruption.get("status") == "True":
        return End(f"Its pod was evicted. Kubernetes says: {_words(disruption)}")
    if "deletionTimestamp" in pod["metadata"]:
        return End(_DELETED)
    if status.get("phase") == "Failed" and status.get("reason"):
        return End(f"Its pod was ended. Kubernetes says: {_words(status)}")
    if ended := _state(pod).get("terminated"):
        if ended.get("reason") == "OOMKilled":
            return End("Its pod ran out of memory.", out_of_memory=True)
        if ended["exitCode"]:
            return End(f"Its pod ended with status {ended['exitCode']}. {_words(ended)}")
        return End("The stream to its pod broke, at the API server or at the node.")
    return None
