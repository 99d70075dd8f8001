"""A sandbox for one run, alone with its proxy on an internal network of their own."""

import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib.resources import files
from typing import Any

import docker
from docker.errors import ImageNotFound
from docker.models.containers import Container
from docker.models.images import Image
from docker.models.networks import Network
from docker.utils import version_lt

from sandbox import bootstrap, notices
from sandbox.backends.background import BackgroundTasks
from sandbox.backends.docker.janitor import NETWORK_LABEL, remove_network
from sandbox.backends.docker.proxy import OPEN_FILES, PORT, Proxy
from sandbox.backends.docker.stream import AttachStream
from sandbox.backends.docker.volumes import Mounts
from sandbox.backends.docker.walls import shields_pid_1, walls
from sandbox.container import Sandbox
from sandbox.engine import ENGINE_ERRORS
from sandbox.jobs import FileStore, Job, Outcome, SandboxUnavailable
from sandbox.network.settings import NetworkSettings, name_of
from sandbox.network.traffic import Result, Traffic
from sandbox.profiles import Limits, Profile

ONLY_BY_PROXY = (
    "A granted host can be reached only through the proxy in `HTTPS_PROXY` and `HTTP_PROXY`, "
    "which requests and urllib use. There is no DNS."
)
PROXY_LOST = "The proxy was lost during the run, so some connections may not be on the record."
_REFUSALS_NAMED = 5
_WENT_ROUND = re.compile(
    rb"in name resolution|service not known|Network is unreachable|No route to host|family not supp"
)

NO_HOST_ADDRESS = "com.docker.network.bridge.inhibit_ipv4"
# Docker 20.10. Earlier engines take that option and ignore it.
OLDEST_API = "1.41"
NETWORK: dict[str, Any] = {
    "driver": "bridge",
    "internal": True,
    "enable_ipv6": False,
    "options": {NO_HOST_ADDRESS: "true"},
}

# Three processes look up each name.
_PROXY = Profile(
    limits=Limits(
        memory_mib=256,
        processes=320,
        open_files=OPEN_FILES,
        workspace_mib=1,
        temporary_mib=8,
        files=1,
    )
)


def _proxy_options(hosts: Collection[str], via: str, image: Image) -> dict[str, Any]:
    names = sorted(set(map(name_of, hosts)))
    script = files(__package__).joinpath("proxy.sh").read_text("utf-8")
    return walls(_PROXY, image) | {
        "entrypoint": ["sh", "-c", script, "proxy", *names],
        "hostname": "proxy",
        "network_mode": via,
        # It is on two networks, and must not be a router between them.
        "sysctls": {"net.ipv4.ip_forward": "0"},
    }


def _sandbox_options(
    profile: Profile, network: str, proxy_address: str, image: Image
) -> dict[str, Any]:
    python, *options, loader = bootstrap.COMMAND
    prepare = f"{bootstrap.source_of('inside', __package__)}\nprepare({proxy_address!r}, {PORT})"
    proxy_option = ("-X", f"proxy=http://{proxy_address}:{PORT}")
    return walls(profile, image) | {
        "entrypoint": [python, *proxy_option, *options, f"exec({prepare!r}, {{}}){loader}"],
        "network_mode": network,
        # Otherwise the engine's own resolver may pass questions on from the host.
        "dns": ["127.0.0.1"],
        "dns_search": ["."],
    }


def proxy_image(client: docker.DockerClient, settings: NetworkSettings) -> Image:
    """Raises SandboxUnavailable if this engine lacks anything that a grant needs."""
    if version_lt(client.api.api_version, OLDEST_API):
        raise SandboxUnavailable("Granting hosts needs Docker 20.10 or later. Upgrade the engine.")
    try:
        return client.images.get(settings.proxy_image)
    except ImageNotFound:
        raise SandboxUnavailable(
            f"The proxy's image {settings.proxy_image} is missing. "
            "Run `mayrun image build --proxy`."
        ) from None


class GrantedSandbox:
    def __init__(
        self,
        client: docker.DockerClient,
        background: BackgroundTasks,
        name: str,
        labels: Mapping[str, str],
    ) -> None:
        self._client, self._background, self._name = client, background, name
        self._labels = {**labels, NETWORK_LABEL: name}
        self._streams: list[AttachStream] = []
        self._network: Network | None = None
        self._closing = threading.Lock()

    def start(
        self, profile: Profile, image_id: str, hosts: Collection[str], mounts: Mounts
    ) -> None:
        """All of it, or none."""
        settings = profile.network
        if not settings or not set(hosts) <= set(settings.hosts):
            raise SandboxUnavailable("The profile cannot grant these hosts.")
        image = proxy_image(self._client, settings)
        with ExitStack() as undo:
            undo.callback(self.close)
            network = self._make_network()
            options = _proxy_options(hosts, settings.via, image)
            container = self._create(image, f"{self._name}-proxy", options, Mounts())
            network.connect(container)
            self._proxy = Proxy(self._attach_and_start(container), str(image.id), hosts)
            container.reload()
            joined = container.attrs["NetworkSettings"]["Networks"].get(self._name, {})
            if not (address := joined.get("IPAddress")):
                raise self._proxy.failure()
            subnet = network.attrs["IPAM"]["Config"][0]["Subnet"]
            self._shut = self._proxy.open(settings, address, subnet)

            image = self._client.images.get(image_id)
            options = _sandbox_options(profile, self._name, address, image)
            container = self._create(image, self._name, options, mounts)
            stream = self._attach_and_start(container)
            try:
                self._sandbox = Sandbox(
                    stream,
                    profile.limits,
                    single_use=not shields_pid_1(container),
                    has_own_datasets=mounts.are_overlays,
                )
            except SandboxUnavailable as error:
                if self._proxy.end().is_complete:
                    raise
                raise self._proxy.failure() from error
            undo.pop_all()

    @property
    def usable(self) -> bool:
        return not self._closing.locked() and self._sandbox.usable

    def run(
        self,
        job: Job,
        files: FileStore,
        *,
        on_output: Callable[[bytes], None] | None = None,
        stop: threading.Event | None = None,
    ) -> Outcome:
        try:
            outcome = self._sandbox.run(job, files, on_output=on_output, stop=stop)
            self._sandbox.close()
            traffic = self._proxy.end()
        finally:
            self.close()
        told = [each for each in outcome.notices if each != notices.NO_NETWORK]
        if outcome.exit_code and _WENT_ROUND.search(outcome.output[-4096:]):
            told.append(ONLY_BY_PROXY)
        return replace(outcome, traffic=traffic, notices=(*told, *self._shut, *_about(traffic)))

    def close(self) -> None:
        if self._closing.acquire(blocking=False):
            for stream in self._streams:
                stream.close()
            self._background.start(self._remove)

    def _make_network(self) -> Network:
        self._network = self._client.networks.create(self._name, labels=self._labels, **NETWORK)
        made = self._network.attrs
        has_no_host = (made["Options"] or {}).get(NO_HOST_ADDRESS) == "true"
        if not (made["Internal"] and has_no_host) or made["EnableIPv6"]:
            raise SandboxUnavailable(
                "This engine did not make an internal network with no host address, "
                "so hosts cannot be granted on it."
            )
        return self._network

    def _create(
        self, image: Image, name: str, options: dict[str, Any], mounts: Mounts
    ) -> Container:
        return mounts.create(self._client, str(image.id), name=name, labels=self._labels, **options)

    def _attach_and_start(self, container: Container) -> AttachStream:
        self._streams.append(stream := AttachStream(container, self._background))
        container.start()
        return stream

    def _remove(self) -> None:
        for stream in self._streams:
            stream.wait_until_gone()
        if self._network:
            with suppress(*ENGINE_ERRORS):  # the janitor tries again
                remove_network(self._client, self._network)


def _about(traffic: Traffic) -> Iterator[str]:
    refused = [each.host for each in traffic.connections if each.result is Result.REFUSED]
    if hosts := list(dict.fromkeys(refused)):
        named = ", ".join(f"`{host}`" for host in hosts[:_REFUSALS_NAMED])
        yield f"The proxy refused {named}{' and more' * (len(hosts) > _REFUSALS_NAMED)}."
    if not traffic.is_complete:
        yield PROXY_LOST
