"""Keeps this process's calls to its own machine away from the proxy that the environment names.

Webhooks, sign-in, buckets, engines and models are each reached with another library. All of them,
and the programs that a build starts, read these variables.
"""

import os
from urllib.request import getproxies_environment

_LOOPBACK = ("localhost", "127.0.0.1", "127.0.0.0/8", "::1")


def exempt_loopback() -> None:
    proxies = getproxies_environment()
    exempt = [host.strip() for host in proxies.pop("no", "").split(",") if host.strip()]
    if proxies and exempt != ["*"]:
        hosts = ",".join(dict.fromkeys([*exempt, *_LOOPBACK]))
        os.environ.update(no_proxy=hosts, NO_PROXY=hosts)
    for scheme, url in proxies.items():
        # GNOME writes this scheme, and httpx then makes no client at all.
        if url.startswith("socks://"):
            os.environ[f"{scheme}_proxy"] = url.replace("socks", "socks5", 1)
