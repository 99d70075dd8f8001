import socket

import pytest

from tests.backends.azure.stand_in import StandIn


@pytest.fixture
def pool(tmp_path_factory, monkeypatch):
    """A stand-in, in a process that can look up no other host."""
    stand_in, look_up, strays = StandIn(tmp_path_factory.mktemp("pool")), socket.getaddrinfo, []

    def only_loopback(host, *rest, **options):
        if host != "127.0.0.1":
            strays.append(host)
            raise socket.gaierror(host)
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name, value in stand_in.environment.items():
        monkeypatch.setenv(name, value)
    yield stand_in
    stand_in.close()
    assert strays == []
