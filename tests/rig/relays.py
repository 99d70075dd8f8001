"""What stands between a test's processes: a load balancer, and a tap on Docker's socket."""

import asyncio
import itertools
import re
from collections import Counter
from contextlib import asynccontextmanager, suppress

import docker


class Relay:
    def __init__(self):
        self._writers = set()

    def drop_all(self):
        for writer in list(self._writers):
            writer.transport.abort()

    async def _serve(self, reader, writer):
        with suppress(OSError):
            answers, upstream = await self._connect()
            self._writers |= {writer, upstream}
            # Either end hanging up ends both, as it would with no relay between.
            await asyncio.gather(self._copy(reader, upstream), self._copy(answers, writer))
            self._writers -= {writer, upstream}
        writer.close()

    async def _copy(self, reader, writer):
        watch = self._watcher()
        with suppress(OSError):
            while chunk := await reader.read(65536):
                watch(chunk)
                writer.write(chunk)
                await writer.drain()
        writer.close()

    def _watcher(self):
        return lambda chunk: None


class Balancer(Relay):
    def __init__(self, urls):
        super().__init__()
        self._ports = [int(url.rpartition(":")[2]) for url in urls]
        self._turns = itertools.count()

    @asynccontextmanager
    async def serving(self):
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield self
        server.close()
        self.drop_all()

    async def _connect(self):
        turn = next(self._turns) % len(self._ports)
        for port in self._ports[turn:] + self._ports[:turn]:
            with suppress(ConnectionRefusedError):
                return await asyncio.open_connection("127.0.0.1", port)
        raise ConnectionRefusedError


class EngineTap(Relay):
    """Counts marks in what goes into sandboxes and what comes out. It outlives every runner."""

    MARK = re.compile(rb"(?:sent|ran)-[0-9a-f]{32}")
    LONGEST = len("sent-") + 32

    def __init__(self, path):
        super().__init__()
        self.marks = Counter()
        self.docker_host = f"unix://{path}"
        self._path = path
        client = docker.from_env()
        self._engine = client.api.get_adapter(client.api.base_url).socket_path
        client.close()

    @asynccontextmanager
    async def serving(self):
        server = await asyncio.start_unix_server(self._serve, self._path)
        yield self
        server.close()
        self.drop_all()

    async def _connect(self):
        return await asyncio.open_unix_connection(self._engine)

    def _watcher(self):
        seen = b""

        def watch(chunk):
            nonlocal seen
            kept = seen[-self.LONGEST :]
            seen = kept + chunk
            found = (each for each in self.MARK.finditer(seen) if each.end() > len(kept))
            self.marks.update(each[0].decode() for each in found)

        return watch
