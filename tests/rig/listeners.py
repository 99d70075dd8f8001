"""Web servers in containers, on a Docker network of the test's own that leads nowhere else."""

import uuid
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from sandbox.backends.docker.granted import NETWORK
from sandbox.backends.docker.stream import remove
from sandbox.engine import connect
from sandbox.image.build import build_proxy_image, proxy_image_is_current
from sandbox.profiles import DEFAULT_IMAGE
from tests.sandbox.waiting import wait_until

SERVER = """
import http.server, socket, sys, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print("asked", self.server.server_port, self.path, flush=True)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"hello from {sys.argv[1]}".encode())
    def log_message(self, *_):
        pass
class Server(http.server.ThreadingHTTPServer):
    def server_bind(self):  # the usual one looks up a name
        self.socket.bind(self.server_address)
        self.server_port = self.server_address[1]
    def verify_request(self, *_):
        print("connected", self.server_port, flush=True)
        return True
for port in (8000, 8001):
    threading.Thread(target=Server(("", port), Handler).serve_forever).start()
# It never accepts: the first connections hear nothing, and later ones are not even opened.
mute = socket.create_server(("", 8003), backlog=0)
print("ready", flush=True)
"""


@dataclass
class Listener:
    container: object
    address: str

    def heard(self):
        return self.container.logs().decode().splitlines()[1:]


@dataclass
class Listeners:
    network: str
    first: Listener
    second: Listener

    def profile(self, *hosts):
        """Both names can be granted, but only the first one's address is listed."""
        return (
            f'version = 1\n[network]\nhosts = {list(hosts)}\nvia = "{self.network}"\n'
            f'private_addresses = ["{self.first.address}"]\n'
        )


@contextmanager
def listening():
    if not proxy_image_is_current():
        build_proxy_image(report=print)
    name = f"mayrun-test-{uuid.uuid4().hex[:12]}"
    with closing(connect()) as engine, ExitStack() as undo:
        network = engine.networks.create(name, **NETWORK)
        undo.callback(network.remove)

        def start(word):
            container = engine.containers.create(
                DEFAULT_IMAGE,
                ["python3", "-c", SERVER, word],
                network=name,
                networking_config={name: engine.api.create_endpoint_config([f"{word}.test"])},
            )
            undo.callback(remove, container)
            container.start()
            container.reload()
            wait_until(lambda: b"ready" in container.logs())
            joined = container.attrs["NetworkSettings"]["Networks"][name]
            return Listener(container, joined["IPAddress"])

        yield Listeners(name, start("first"), start("second"))
