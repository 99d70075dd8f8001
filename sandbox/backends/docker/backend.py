"""Sandboxes as Docker containers, under the engine's default runtime or another such as gVisor."""

import re
import secrets
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import docker
from docker.errors import APIError, ImageNotFound
from docker.models.containers import Container

from sandbox import bootstrap
from sandbox.backends.base import (
    CONSOLE_LABEL,
    RUNNER_LABEL,
    SESSION_LABEL,
    Backend,
    Owner,
    WarmSandbox,
)
from sandbox.backends.docker.granted import GrantedSandbox, proxy_image
from sandbox.backends.docker.janitor import Janitor, networks_labelled, remove_network
from sandbox.backends.docker.stream import attach_and_start, remove
from sandbox.backends.docker.volumes import Mounts, NoOverlay, Volumes
from sandbox.backends.docker.walls import RUNTIMES_THAT_SHIELD_PID_1, shields_pid_1, walls
from sandbox.container import Sandbox
from sandbox.datasets import Source
from sandbox.engine import ENGINE_ERRORS, PACKAGES_LABEL, connect, unavailable
from sandbox.jobs import Image, ImageMissing, SandboxUnavailable
from sandbox.profiles import DEFAULT_IMAGE, Profile
from sandbox.selftest import NO_DATASETS, PROBED_DATASET, Probe, probe_walls

# Past this a start waits, so that containers cannot pile up behind a slow engine.
_MOST_PENDING_REMOVALS = 4

_Started = TypeVar("_Started")


class DockerBackend(Backend):
    sandbox_class = Sandbox

    def __init__(self, owner: Owner, *, host: str | None = None) -> None:
        """`host` names an engine other than the environment's."""
        super().__init__(owner)
        self._labels = {CONSOLE_LABEL: owner.console_id, RUNNER_LABEL: owner.runner_id}
        self._host = host
        self._janitor = Janitor(self._labels, host)
        self._engine_id = ""
        self._connecting = threading.Lock()
        self._client: docker.DockerClient | None = None

    def image(self, profile: Profile) -> Image:
        with self._engine(profile) as client:
            found = client.images.get(profile.image)
            if profile.network:
                # So that nobody is asked for a grant that cannot be had.
                proxy_image(client, profile.network)
        image_id = str(found.id)
        if label := found.labels.get(PACKAGES_LABEL):
            return Image(image_id, tuple(label.split()))
        return self._with_packages(profile, image_id)

    def start(self, profile: Profile, image_id: str, session_id: str) -> Sandbox:
        """Its libraries load when a block first wants them."""
        return self._start(profile, image_id, session_id, Mounts())[0]

    def start_with_datasets(
        self, profile: Profile, image_id: str, session_id: str, datasets: Mapping[str, str]
    ) -> Sandbox:
        """No warm sandbox has its mounts, so its libraries begin to load at once."""
        with self._volumes() as volumes:
            mounts = volumes.mounts(datasets)
        start = partial(self._start, profile, image_id, session_id, preload=True)
        return _with_overlays_if_it_can(start, profile, mounts)[0]

    def start_granted(
        self,
        profile: Profile,
        image_id: str,
        session_id: str,
        hosts: Collection[str],
        datasets: Mapping[str, str] | None = None,
    ) -> GrantedSandbox:
        self.owner.background.wait(at_most=_MOST_PENDING_REMOVALS)
        labels = self._labels | {SESSION_LABEL: session_id}

        def start(mounts: Mounts) -> GrantedSandbox:
            with self._engine(profile) as client:
                self._janitor.keep_watch()
                sandbox = GrantedSandbox(client, self.owner.background, _name(session_id), labels)
                sandbox.start(profile, image_id, hosts, mounts)
            return sandbox

        with self._volumes() as volumes:
            mounts = volumes.mounts(datasets or {})
        return _with_overlays_if_it_can(start, profile, mounts)

    def start_warm(self, profile: Profile, image_id: str) -> WarmSandbox:
        """Returns as soon as code could run. Its libraries go on loading in the background."""
        sandbox, container = self._start(profile, image_id, None, Mounts(), preload=True)

        def name_after(session_id: str) -> None:
            # Labels are fixed at creation, so only the name can say whose it has become.
            self.owner.background.start(lambda: _quietly(container.rename, _name(session_id)))

        return WarmSandbox(sandbox, profile, image_id, name_after)

    def _start(
        self,
        profile: Profile,
        image_id: str,
        session_id: str | None,
        mounts: Mounts,
        *,
        preload: bool = False,
    ) -> tuple[Sandbox, Container]:
        self.owner.background.wait(at_most=_MOST_PENDING_REMOVALS)
        with self._engine(profile) as client:
            container = mounts.create(
                client,
                image_id,
                entrypoint=list(bootstrap.COMMAND),
                name=_name(session_id or "warm"),
                labels=self._labels | ({SESSION_LABEL: session_id} if session_id else {}),
                **walls(profile, client.images.get(image_id)),
            )
            stream = attach_and_start(container, self.owner.background)
        shielded = shields_pid_1(container)
        # Loading helps only a later run: the next of a session, or the first of a warm sandbox.
        preload = preload and (shielded or not session_id)
        sandbox = self.sandbox_class(
            stream,
            profile.limits,
            single_use=not shielded,
            preload=preload,
            has_own_datasets=mounts.are_overlays,
        )
        return sandbox, container

    def engine_id(self, profile: Profile) -> str:
        with self._engine() as client:
            self._engine_id = self._engine_id or str(client.info()["ID"])
        return self._engine_id

    def self_test(self, profile: Profile, image_id: str) -> tuple[Probe, ...]:
        try:
            return self._probe_with_a_dataset(profile, image_id)
        except SandboxUnavailable as error:
            if not isinstance(refusal := error.__cause__, APIError):
                raise
            cause = f"Docker refused a volume: {str(refusal.explanation).rstrip('.')}."
        # If it was not the volume that the engine refused, this fails too.
        return (*probe_walls(self.start, profile, image_id), Probe(NO_DATASETS, True, cause))

    def _probe_with_a_dataset(self, profile: Profile, image_id: str) -> tuple[Probe, ...]:
        with self._volumes() as volumes:
            blank = volumes.blank(PROBED_DATASET)
        started: list[Sandbox] = []

        def start_with_dataset(trial: Profile, image_id: str, session_id: str) -> Sandbox:
            start = partial(self._start, trial, image_id, session_id)
            started.append(_with_overlays_if_it_can(start, trial, blank)[0])
            return started[-1]

        def clear_up() -> None:
            for sandbox in started:
                sandbox.close(wait=True)
            for volume in (blank.volumes[PROBED_DATASET], blank.empty):
                _quietly(volumes.remove, volume)

        try:
            return probe_walls(self.start, profile, image_id, start_with_dataset=start_with_dataset)
        finally:
            self.owner.background.start(clear_up)

    def copy_dataset(
        self, image_id: str, version: str, load: Callable[[], Source], stop: threading.Event
    ) -> None:
        with self._volumes() as volumes:
            volumes.copy(image_id, version, load, stop)

    def copied_datasets(self) -> set[str]:
        with self._volumes() as volumes:
            return volumes.versions()

    def remove_dataset(self, version: str) -> None:
        with self._volumes() as volumes:
            volumes.give_up(version)

    def sweep(self, live_runners: Collection[str]) -> int:
        ours = {"label": f"{CONSOLE_LABEL}={self._labels[CONSOLE_LABEL]}"}
        with self._engine() as client:
            orphans = [
                container
                for container in client.containers.list(all=True, sparse=True, filters=dict(ours))
                if container.attrs["Labels"].get(RUNNER_LABEL) not in live_runners
            ]
            for container in orphans:
                remove(container)
            for network in networks_labelled(client, {CONSOLE_LABEL: self.owner.console_id}):
                if network.attrs["Labels"].get(RUNNER_LABEL) not in live_runners:
                    remove_network(client, network)
            # An engine that keeps its volumes from the console can still run other sessions.
            _quietly(Volumes(client, self.owner).sweep)
        return len(orphans)

    @contextmanager
    def _volumes(self) -> Iterator[Volumes]:
        with self._engine() as client:
            yield Volumes(client, self.owner)

    @contextmanager
    def _engine(self, profile: Profile | None = None) -> Iterator[docker.DockerClient]:
        with self._connecting:
            client = self._client = self._client or connect(self._host)
        try:
            yield client
        except ENGINE_ERRORS as error:
            raise _explain(error, profile) from error


def _with_overlays_if_it_can(
    start: Callable[[Mounts], _Started], profile: Profile, mounts: Mounts
) -> _Started:
    """Without them, its runs' lists of opened files lack the datasets', and say so."""
    if mounts.volumes and profile.runtime in (None, *RUNTIMES_THAT_SHIELD_PID_1):
        try:
            return start(replace(mounts, are_overlays=True))
        except SandboxUnavailable as error:
            if not (isinstance(error, NoOverlay) or isinstance(error.__cause__, APIError)):
                raise
    return start(mounts)


def name_prefix(session_id: str) -> str:
    """How the names of a session's containers begin, for the engine's `name` filter."""
    return f"mayrun-{re.sub(r'[^A-Za-z0-9_.-]', '_', session_id)}-"


def _name(session_id: str) -> str:
    # A session's last container may still be on its way out.
    return name_prefix(session_id) + secrets.token_hex(6)


def _quietly(call: Callable[..., object], *arguments: object) -> None:
    with suppress(*ENGINE_ERRORS):
        call(*arguments)


def _explain(error: Exception, profile: Profile | None) -> SandboxUnavailable:
    if profile and isinstance(error, ImageNotFound):
        step = "Run" if profile.image == DEFAULT_IMAGE else "Pull or load it, or make it with"
        return ImageMissing(f"The image {profile.image} is missing. {step} `mayrun image build`.")
    cause = str(error.explanation).lower() if isinstance(error, APIError) else ""
    if profile and "unknown" in cause and "runtime" in cause and "oci" not in cause:
        return SandboxUnavailable(
            f"Docker has no runtime named {profile.runtime}. Add it to the engine's settings, "
            "or use another profile."
        )
    if profile and "executable file not found" in cause:
        return SandboxUnavailable(
            f"The image {profile.image} has no `python3` on its PATH. Use an image with Python."
        )
    return unavailable(error)
