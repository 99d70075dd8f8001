"""The console's end of one run's proxy: what Squid is told, and how its log is read."""

import re
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address

from sandbox.channel import Stream
from sandbox.jobs import SandboxUnavailable
from sandbox.network.settings import MAX_NAME_LENGTH, NetworkSettings, name_of
from sandbox.network.traffic import Connection, Result, Tally, Traffic

PORT = 3128
OPEN_FILES = 1024
NOT_HTTP = "(not HTTP)"
LOOKUP_SECONDS = 60
ENDING_SECONDS = 20
_POLL_SECONDS = 1.0
_LINE_BYTES = 16 * 1024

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


def _configuration(hosts: Collection[str], address: str, subnet: str) -> str:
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


def _hosts_file(addresses: Mapping[str, IPv4Address]) -> str:
    pinned = {name_of(host): address for host, address in addresses.items()}
    return "".join(f"{address} {name}\n" for name, address in pinned.items())


def _connection_in(line: str) -> Connection | None:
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


class Proxy:
    """Drives `proxy.sh`. Names are looked up once, so what was checked is what is connected to."""

    def __init__(self, stream: Stream, image_id: str, hosts: Collection[str]) -> None:
        self._stream, self._image_id, self._hosts = stream, image_id, hosts
        self._found: dict[str, list[IPv4Address]] = {}
        self._tally = Tally(hosts)
        self._resolved = self._is_garbled = self._has_ended = False
        self._answered = threading.Event()
        self._reader = threading.Thread(target=self._read, name="proxy-log", daemon=True)
        self._reader.start()

    def open(self, settings: NetworkSettings, address: str, subnet: str) -> list[str]:
        """Start Squid. Gives a sentence for each granted host that stays shut all the same."""
        self._answered.wait(LOOKUP_SECONDS)
        if not self._resolved:
            raise self.failure()
        pinned, notices = {}, []
        for host in self._hosts:
            found = self._found.get(name_of(host), [])
            if permitted := [each for each in found if settings.permits(each)]:
                pinned[host] = permitted[0]
            elif found:
                notices.append(
                    f"`{host}` stayed shut: it leads to a private address that the profile "
                    "does not list. Only an admin can change that."
                )
            else:
                notices.append(f"`{host}` stayed shut: no IPv4 address was found for it.")
        try:
            self._say(_hosts_file(pinned))
            self._say(_configuration(pinned, address, subnet))
        except OSError as error:
            raise self.failure() from error
        return notices

    def end(self) -> Traffic:
        """Squid logs a connection when it closes, and closes them all as it ends."""
        with suppress(OSError):
            self._say("")
        self._reader.join(ENDING_SECONDS)
        self._stream.close()
        self._reader.join()
        is_complete = self._has_ended and not self._is_garbled
        return Traffic(self._image_id, self._tally.connections, is_complete)

    def failure(self) -> SandboxUnavailable:
        words = "The proxy for the granted hosts did not start. Tell an admin. "
        return SandboxUnavailable((words + self._stream.last_words()).strip())

    def _say(self, text: str) -> None:
        rest = memoryview(text.replace("\n", "\\n").encode() + b"\n")
        deadline = time.monotonic() + ENDING_SECONDS
        while rest:
            try:
                rest = rest[self._stream.send(rest, _POLL_SECONDS) :]
            except TimeoutError:
                if time.monotonic() > deadline:
                    raise

    def _read(self) -> None:
        try:
            for line in self._lines():
                try:
                    self._take(line)
                except ValueError:
                    self._is_garbled = True
        finally:
            self._answered.set()

    def _take(self, line: str) -> None:
        if line == "resolved":
            self._resolved = True
            self._answered.set()
        elif not self._resolved:
            _, name, address = line.split()
            self._found.setdefault(name, []).append(IPv4Address(address))
        elif line == "ended":
            self._has_ended = True
        elif connection := _connection_in(line):
            self._tally.add(connection)

    def _lines(self) -> Iterator[str]:
        unread = b""
        while True:
            try:
                data = self._stream.receive(_POLL_SECONDS)
            except TimeoutError:
                continue
            except OSError:
                return
            if not data:
                return
            *lines, unread = (unread[:_LINE_BYTES] + data).split(b"\n")
            yield from (line.decode("ascii", "replace") for line in lines)
