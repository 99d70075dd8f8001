"""The network and the two containers of a granted run, as the engine's settings."""

from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from typing import Any

from sandbox import bootstrap
from sandbox.backends.docker_walls import walls
from sandbox.network import squid
from sandbox.network.settings import name_of
from sandbox.profiles import Limits, Profile

NO_HOST_ADDRESS = "com.docker.network.bridge.inhibit_ipv4"
# Docker 20.10. Earlier engines take that option and ignore it.
OLDEST_API = "1.41"
NETWORK = {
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
        open_files=squid.OPEN_FILES,
        workspace_mib=1,
        temporary_mib=8,
        files=1,
    )
)


def proxy(hosts: Collection[str], via: str, image_volumes: Iterable[str]) -> dict[str, Any]:
    names = sorted(set(map(name_of, hosts)))
    return walls(_PROXY, image_volumes) | {
        "entrypoint": ["sh", "-c", _source("proxy.sh"), "proxy", *names],
        "hostname": "proxy",
        "network_mode": via,
        # It is on two networks, and must not be a router between them.
        "sysctls": {"net.ipv4.ip_forward": "0"},
    }


def sandbox(
    profile: Profile, network: str, proxy_address: str, image_volumes: Iterable[str]
) -> dict[str, Any]:
    python, *options, loader = bootstrap.COMMAND
    prepare = f"{_source('inside.py')}\nprepare({proxy_address!r}, {squid.PORT})"
    proxy_option = ("-X", f"proxy=http://{proxy_address}:{squid.PORT}")
    return walls(profile, image_volumes) | {
        "entrypoint": [python, *proxy_option, *options, f"exec({prepare!r}, {{}}){loader}"],
        "network_mode": network,
        # Otherwise the engine's own resolver may pass questions on from the host.
        "dns": ["127.0.0.1"],
        "dns_search": ["."],
    }


@cache
def _source(name: str) -> str:
    return files("sandbox.network").joinpath(name).read_text("utf-8")
