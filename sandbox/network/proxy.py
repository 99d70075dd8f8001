"""The console's end of one run's proxy."""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from ipaddress import IPv4Address

from sandbox.channel import Stream
from sandbox.jobs import SandboxUnavailable
from sandbox.network import squid
from sandbox.network.settings import NetworkSettings, name_of
from sandbox.network.traffic import Tally, Traffic

LOOKUP_SECONDS = 60
ENDING_SECONDS = 20
_POLL_SECONDS = 1.0
_LINE_BYTES = 16 * 1024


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
            self._say(squid.hosts_file(pinned))
            self._say(squid.configuration(pinned, address, subnet))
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
        elif connection := squid.connection_in(line):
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
