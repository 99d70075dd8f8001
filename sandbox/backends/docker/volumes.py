"""Copies of datasets, as Docker volumes.

One filler writes each volume, under a name that is never used again. Once it is whole, an empty
volume that is named after the version points to it: its *mark*. A volume's labels are fixed when it
is made, so one that was removed, and that the engine made afresh for a container, lacks them.

The kernel tells of a file's opens whoever made them. So a sandbox gets each volume through a
read-only overlay of its own, whose files are its alone, though no byte is copied.
"""

import hashlib
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from typing import Any

import docker
from docker.errors import APIError, NotFound
from docker.models.containers import Container
from docker.types import DriverConfig, Mount

from sandbox.backends.base import CONSOLE_LABEL, RUNNER_LABEL, Owner
from sandbox.backends.docker.filling import fill, filler_options
from sandbox.backends.docker.stream import attach_and_start, remove
from sandbox.bootstrap import WORKSPACE
from sandbox.datasets import FOLDER, CopyMissing, Source
from sandbox.engine import ENGINE_ERRORS
from sandbox.jobs import SandboxUnavailable
from sandbox.supervisor.frames import LAYERS

# The version that a volume holds, and the one that a mark vouches for.
_HOLDS_LABEL = "mayrun.dataset"
_MARKS_LABEL = "mayrun.dataset.marks"
_VOLUME_LABEL = "mayrun.dataset.volume"
_POLL_SECONDS = 0.5
_MISSING = "A dataset's copy was removed from Docker. Try again, and it will be made afresh."
_DATASETS = f"{WORKSPACE}/{FOLDER}"


class NoOverlay(SandboxUnavailable):
    """The engine made a plain volume where an overlay was asked for."""


@dataclass(frozen=True)
class Mounts:
    """The volumes of one sandbox, by the names of their datasets."""

    volumes: Mapping[str, str] = field(default_factory=dict)
    # For any that the engine makes because it is missing, so that a sweep finds it.
    labels: Mapping[str, str] = field(default_factory=dict)
    are_whole: Callable[[], bool] = lambda: True
    # A volume with nothing in it, since an overlay that takes no writes needs two layers.
    empty: str = ""
    # Where the engine keeps each volume, by the volume's name.
    paths: Mapping[str, str] = field(default_factory=dict)
    are_overlays: bool = False

    def create(self, client: docker.DockerClient, image_id: str, **options: Any) -> Container:
        if not self.volumes:
            return client.containers.create(image_id, **options)
        # Code could rename a plain folder, and the mounts in it, but not a mount point.
        tmpfs = options["tmpfs"]
        options["tmpfs"] = tmpfs | {_DATASETS: tmpfs[WORKSPACE]}
        if self.are_overlays:
            options["tmpfs"][LAYERS] = "size=4096,uid=0,gid=0,mode=0700"
            options["mounts"] = list(self._overlays())
        else:
            named = self.volumes.items()
            options["mounts"] = [self._mount(f"{_DATASETS}/{name}", each) for name, each in named]
        container: Container = client.containers.create(image_id, **options)
        with ExitStack() as undo:
            undo.callback(remove, container)
            # Only now does the engine refuse to remove them.
            if not self.are_whole():
                raise CopyMissing(_MISSING)
            if self.are_overlays:
                self._ensure_overlays(client, container)
            undo.pop_all()
        return container

    def _mount(self, target: str, volume: str) -> Mount:
        return Mount(target, volume, read_only=True, no_copy=True, labels=dict(self.labels))

    def _overlays(self) -> Iterator[Mount]:
        # The engine knows that a volume is in use only if it is mounted as itself.
        for layer in {*self.volumes.values(), self.empty}:
            yield self._mount(f"{LAYERS}/{layer}", layer)
        for name, volume in self.volumes.items():
            path = self.paths[volume]
            layers = f"ro,lowerdir={path}:{path.replace(volume, self.empty)}"
            overlay = DriverConfig("local", {"type": "overlay", "device": "overlay", "o": layers})
            # With no name, it goes with its container.
            target, labels = f"{_DATASETS}/{name}", dict(self.labels)
            yield Mount(target, None, no_copy=True, labels=labels, driver_config=overlay)

    def _ensure_overlays(self, client: docker.DockerClient, container: Container) -> None:
        """An engine that ignored them, or their options, would show code an empty dataset."""
        made = {each["Destination"]: each.get("Name") for each in container.attrs["Mounts"]}
        for name in self.volumes:
            volume = made.get(f"{_DATASETS}/{name}")
            options = client.api.inspect_volume(volume)["Options"] if volume else None
            if (options or {}).get("type") != "overlay":
                raise NoOverlay("Docker did not make an overlay for a dataset.")


def mark_name(console_id: str, version: str) -> str:
    key = hashlib.sha256(f"{console_id} {version}".encode()).hexdigest()
    return f"mayrun-dataset-{key[:32]}"


class Volumes:
    def __init__(self, client: docker.DockerClient, owner: Owner) -> None:
        self._client, self._owner = client, owner
        self._ours = {CONSOLE_LABEL: owner.console_id}
        self._mark_of = partial(mark_name, owner.console_id)
        self._empty = f"{self._mark_of('')}-empty"

    def mounts(self, datasets: Mapping[str, str]) -> Mounts:
        """`datasets` has each one's version, by its name."""

        def look() -> dict[str, str]:
            return {name: self._find(version) for name, version in datasets.items()}

        if not all((found := look()).values()):
            raise CopyMissing(_MISSING)
        try:
            paths = {v: self._client.api.inspect_volume(v)["Mountpoint"] for v in found.values()}
        except NotFound:
            raise CopyMissing(_MISSING) from None
        return Mounts(found, self._ours, lambda: look() == found, self._empty, paths)

    def blank(self, name: str) -> Mounts:
        """An empty volume, mounted as a dataset is. If it is swept, the engine makes it again."""
        volume = f"mayrun-self-test-{secrets.token_hex(8)}"
        # A proxy may let a container make one, and yet refuse the calls that mark and remove it.
        path = self._client.api.create_volume(volume, labels=self._ours)["Mountpoint"]
        return Mounts({name: volume}, self._ours, empty=self._empty, paths={volume: path})

    def copy(
        self, image_id: str, version: str, load: Callable[[], Source], stop: threading.Event
    ) -> None:
        while not self._find(version):
            volume = f"{self._mark_of(version)}-{secrets.token_hex(8)}"
            if container := self._create_filler(image_id, version, volume):
                return self._fill(container, version, volume, load, stop)
            if stop.wait(_POLL_SECONDS):
                raise SandboxUnavailable("The copying was stopped.")
        return None

    def versions(self) -> set[str]:
        return {labels[_MARKS_LABEL] for labels in self._list().values() if _MARKS_LABEL in labels}

    def give_up(self, version: str) -> None:
        """Its volume goes with the first sweep after its last sandbox."""
        self.remove(self._mark_of(version))
        self.sweep()

    def sweep(self) -> None:
        """Remove those that no container uses and no mark points to."""
        # In this order, since a filler lets go of its volume only after the mark is made.
        if unused := self._list(dangling=True):
            marked = {labels.get(_VOLUME_LABEL) for labels in self._list().values()}
            for name, labels in unused.items():
                if name not in marked and _MARKS_LABEL not in labels:
                    self.remove(name)

    def remove(self, name: str) -> None:
        """Unless a container uses it."""
        try:
            self._client.api.remove_volume(name)
        except APIError as error:
            if error.status_code not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise

    def _create_filler(self, image_id: str, version: str, volume: str) -> Container | None:
        """None while another runner has one, since the engine gives out a name only once."""
        name, runner = f"{self._mark_of(version)}-filler", self._owner.runner_id
        image = self._client.images.get(image_id)
        options = filler_options(image, volume, self._ours | {_HOLDS_LABEL: version})
        labels = self._ours | {RUNNER_LABEL: runner}
        try:
            return self._client.containers.create(image_id, name=name, labels=labels, **options)
        except APIError as error:
            if error.status_code != HTTPStatus.CONFLICT:
                raise
        with suppress(NotFound):
            # A runner copies a version once at a time, and no sweep takes a live runner's.
            if (earlier := self._client.containers.get(name)).labels.get(RUNNER_LABEL) == runner:
                remove(earlier)
        return None

    def _fill(
        self,
        container: Container,
        version: str,
        volume: str,
        load: Callable[[], Source],
        stop: threading.Event,
    ) -> None:
        mark, is_marked = self._mark_of(version), False
        try:
            with ExitStack() as ending:
                stream = attach_and_start(container, self._owner.background)
                ending.callback(stream.wait_until_gone)
                ending.enter_context(closing(stream))
                # Another runner may have finished just before this one's turn.
                if not self._find(version):
                    self.remove(mark)
                    fill(stream, load(), stop)
                    is_marked = True
                    labels = self._ours | {_MARKS_LABEL: version, _VOLUME_LABEL: volume}
                    self._client.api.create_volume(mark, labels=labels)
        finally:
            if not is_marked:
                with suppress(*ENGINE_ERRORS):  # a sweep tries again
                    self.remove(volume)

    def _find(self, version: str) -> str:
        """The name of its whole volume, if there is one."""
        volume = self._labels_of(self._mark_of(version)).get(_VOLUME_LABEL, "")
        return volume if volume and self._labels_of(volume).get(_HOLDS_LABEL) == version else ""

    def _labels_of(self, volume: str) -> dict[str, str]:
        try:
            return self._client.api.inspect_volume(volume)["Labels"] or {}
        except NotFound:
            return {}

    def _list(self, **filters: bool) -> dict[str, dict[str, str]]:
        ours = {"label": f"{CONSOLE_LABEL}={self._owner.console_id}", **filters}
        found = self._client.api.volumes(ours)["Volumes"] or ()
        return {each["Name"]: each["Labels"] for each in found}
