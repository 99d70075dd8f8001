"""A reverse proxy in front of a test's console, which fails as it is told to."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress

DROP = "drop"


class Proxy:
    def __init__(self, console):
        self._port = int(console.url.rpartition(":")[2])
        self.url = None
        self.calls = []
        # Takes a call's first line. Returns None, DROP, or a status with any headers after it.
        self.fault = lambda line: None
        # Whether the console gets a call that then fails, so that only the answer is lost.
        self.delivers = False

    @asynccontextmanager
    async def serving(self):
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0) as server:
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            yield self

    async def _serve(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
            body = await reader.readexactly(int(length[1]) if length else 0)
            self.calls.append(line := head.decode().partition(" HTTP/")[0])
            call = head.replace(b"Connection: keep-alive", b"Connection: close") + body
            fault = self.fault(line)
            if fault is None or self.delivers:
                try:
                    await self._pass_on(call, reader, None if fault else writer)
                except ConnectionRefusedError:
                    fault = "502 Bad Gateway"
            if fault not in (None, DROP):
                writer.write(f"HTTP/1.1 {fault}\r\nConnection: close\r\n\r\n<h1>No</h1>".encode())
        writer.close()

    async def _pass_on(self, call, reader, writer):
        answers, upstream = await asyncio.open_connection("127.0.0.1", self._port)
        upstream.write(call)
        if writer:
            sending = asyncio.create_task(_copy(reader, upstream))
            await _copy(answers, writer)
            sending.cancel()
        else:
            await answers.readline()
        upstream.close()


async def _copy(reader, writer):
    with suppress(OSError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
    writer.close()
