"""A profile's `[network]` table: which hosts can be granted, and at which addresses."""

import re
from ipaddress import IPv4Address, IPv4Network
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import PydanticCustomError

DEFAULT_PROXY_IMAGE = "mayrun-proxy:latest"
MAX_HOSTS = 100
MAX_NAME_LENGTH = 253

# The last label begins with a letter, so that no way of spelling an address is a name.
_HOST = re.compile(r"((?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9_-]{0,62}):([1-9][0-9]{0,4})")
# Clouds serve their machines' metadata here, and Python takes them for public.
_NOT_PUBLIC = (IPv4Network("168.63.129.16/32"), IPv4Network("192.0.0.0/24"))


def _checked_host(text: str) -> str:
    found = _HOST.fullmatch(text.lower()) if text.isascii() else None
    if not found or len(found[1]) > MAX_NAME_LENGTH or int(found[2]) > 65535:
        raise PydanticCustomError(
            "host",
            'Write a name in ASCII and a port, as in "api.example.com:443". '
            "An address, a wildcard or a URL cannot be granted",
        )
    return found[0]


def _checked_way_out(name: str) -> str:
    if name in ("host", "none"):
        raise PydanticCustomError("via", 'Name a network that containers can join, as "bridge"')
    return name


class NetworkSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    hosts: Annotated[
        tuple[Annotated[str, AfterValidator(_checked_host)], ...],
        Field(min_length=1, max_length=MAX_HOSTS),
    ]
    # Where a granted name may lead, besides the public internet.
    private_addresses: Annotated[tuple[IPv4Network, ...], Field(max_length=MAX_HOSTS)] = ()
    # The Docker network by which the proxy goes out.
    via: Annotated[
        str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"), AfterValidator(_checked_way_out)
    ] = "bridge"
    proxy_image: Annotated[str, Field(pattern=r"^[a-z0-9][A-Za-z0-9_./:@-]*$")] = (
        DEFAULT_PROXY_IMAGE
    )

    def permits(self, address: IPv4Address) -> bool:
        if address.is_loopback or address.is_unspecified or address.is_multicast:
            return False
        if address.is_global and not any(address in each for each in _NOT_PUBLIC):
            return True
        return any(address in listed for listed in self.private_addresses)


def name_of(host: str) -> str:
    return host.rpartition(":")[0]
