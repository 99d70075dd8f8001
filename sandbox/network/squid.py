"""What Squid is told, and how its log is read."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address

from sandbox.network.settings import MAX_NAME_LENGTH, name_of
from sandbox.network.traffic import Connection, Result

PORT = 3128
OPEN_FILES = 1024
NOT_HTTP = "(not HTTP)"

# Paths and headers can hold secrets, so they are never logged.
_LOG_FORMAT = "connection %ts.%03tu %tr %>st %<st %{gate}note %err_code %<a %>rP %#>rd"
_LOG_LINE = re.compile(r"connection (\d+\.\d+) (-?\d+|-) (\d+) (\d+) (\S+) (\S+) (\S+) (\S+) (\S*)")
_UNREACHED = ("ERR_CONNECT_FAIL", "ERR_DNS_FAIL", "ERR_CANNOT_FORWARD", "ERR_SOCKET_FAILURE")

_SETTINGS = f"""
visible_hostname mayrun-proxy
hosts_file /tmp/hosts
dns_nameservers 127.0.0.1
pid_filename none
netdb_filename none
pinger_enable off
cache deny all
cache_mem 0 MB
digest_generation off
global_internal_static off
mime_table /dev/null
error_directory /usr/share/squid/errors/en
via off
forwarded_for delete
httpd_suppress_version_string on
max_filedescriptors {OPEN_FILES}
connect_timeout 20 seconds
read_timeout 1 day
shutdown_lifetime 0 seconds
cache_log /dev/null
logformat mayrun {_LOG_FORMAT}
access_log stdio:/dev/stdout mayrun
acl tunnel method CONNECT
acl plain proto HTTP
acl opened annotate_transaction gate=open
http_access deny manager
http_access deny !tunnel !plain
"""


def configuration(hosts: Collection[str], address: str, subnet: str) -> str:
    """It listens only on the run's own network, and never looks up a name."""
    lines = [f"http_port {address}:{PORT}", f"acl run src {subnet}", "http_access deny !run"]
    for number, host in enumerate(hosts):
        name, _, port = host.rpartition(":")
        lines += [
            # Without -n, a bare address would pass under the name that it maps back to.
            f"acl name{number} dstdomain -n {name}",
            f"acl port{number} port {port}",
            f"http_access allow name{number} port{number} opened",
        ]
    return _SETTINGS + "\n".join([*lines, "http_access deny all", ""])


def hosts_file(addresses: Mapping[str, IPv4Address]) -> str:
    pinned = {name_of(host): address for host, address in addresses.items()}
    return "".join(f"{address} {name}\n" for name, address in pinned.items())


def connection_in(line: str) -> Connection | None:
    """None for a client that said nothing. Raises ValueError on a line of another kind."""
    if not (fields := _LOG_LINE.fullmatch(line)):
        raise ValueError("not a line of the log")
    ended, took, sent, received, gate, error, address, port, name = fields.groups()
    is_http = name not in ("", "-") and port.isdigit()
    if not is_http and not int(sent) and not int(received):
        return None
    began = datetime.fromtimestamp(float(ended), UTC) - timedelta(
        milliseconds=int(took) if took.isdigit() else 0
    )
    if gate != "open":
        result = Result.REFUSED
    else:
        result = Result.FAILED if error in _UNREACHED or address == "-" else Result.ALLOWED
    passed = result is Result.ALLOWED
    return Connection(
        at=began.isoformat(timespec="milliseconds"),
        host=f"{name[:MAX_NAME_LENGTH]}:{port}" if is_http else NOT_HTTP,
        address="" if address == "-" else address,
        result=result,
        sent=int(sent) if passed else 0,
        received=int(received) if passed else 0,
    )
