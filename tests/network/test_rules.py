"""The rules that need no container. Nothing here opens a socket."""

import queue
from ipaddress import IPv4Address

import pytest

from sandbox.backends.docker.proxy import Proxy
from sandbox.blocks import Block, Language
from sandbox.network.asks import hosts_asked
from sandbox.network.settings import NetworkSettings
from sandbox.profiles import InvalidProfile, parse_profile

HOST = "api.example.com:443"


def profile(table, before=""):
    return parse_profile("web", f"version = 1\n{before}\n[network]\n{table}".encode())


@pytest.mark.parametrize(
    ("code", "hosts"),
    [
        ("# network: a.test:443\nx = 1", ["a.test:443"]),
        ("#!/bin/sh\n\n  #Network : A.Test:443  \n", ["a.test:443"]),
        ("# filename: a.py\n# network: b:80, a:1\n# network: b:80", ["a:1", "b:80"]),
        ("# network: `s3:9000` and b.test:80, for the prices.", ["b.test:80", "s3:9000"]),
        (
            "# network: db-1:5432 db_2:1 a.b-:2 c-1-2:3",
            ["a.b-:2", "c-1-2:3", "db-1:5432", "db_2:1"],
        ),
        ("# network: a.test", ["a.test"]),
        ("# network: https://a.test/x", ["https://a.test/x"]),
        ("# network: 10.0.0.1:80", ["10.0.0.1:80"]),
        ("x = 1\n# network: a.test:443", []),
        ('"""\n# network: a.test:443\n"""', []),
        ("# Network: two layers of torch.nn, 784:10", []),
        ("# network: none", []),
        ("# network:", []),
    ],
)
def test_only_a_leading_comment_with_hosts_asks(code, hosts):
    blocks = [Block(Language.PYTHON, "pass"), Block(Language.PYTHON, code)]

    assert list(hosts_asked(blocks)) == hosts


@pytest.mark.parametrize(
    "host",
    [
        *("a.test", "a.test:0", "a.test:65536", "a.test:080", ":80", "*.test:443", ".a.test:443"),
        *("10.0.0.1:80", "0x7f000001:80", "[::1]:80", "https://a.test:443", "-n:80", "bücher.de:1"),
        *("a.test:80\\nhttp_access allow all", "a b:80", "a." * 130 + "b:80"),
    ],
)
def test_a_profile_takes_only_a_name_and_a_port(host):
    with pytest.raises(InvalidProfile, match=r"network\.hosts\.0: Write a name"):
        profile(f'hosts = ["{host}"]')


@pytest.mark.parametrize(
    ("table", "before", "cause"),
    [
        *(("", f'backend = "{name}"', "Only the docker") for name in ("jupyter", "local")),
        *(("", f'backend = "{name}"', "Only the docker") for name in ("azure", "kubernetes")),
        ("", 'runtime = "runsc"', "no `runtime`"),
        ('via = "host"', "", "network.via: Name a network"),
        ('via = "container:a"', "", "network.via"),
        ('private_addresses = ["intranet"]', "", "network.private_addresses.0"),
        ("host = 1", "", "The keys are hosts, private_addresses"),
    ],
)
def test_a_profile_that_cannot_keep_a_grant_is_refused(table, before, cause):
    with pytest.raises(InvalidProfile, match=cause):
        profile(f'hosts = ["{HOST}"]\n{table}', before)


@pytest.mark.parametrize(
    "address",
    ["10.1.2.3", "172.17.0.1", "192.168.0.9", "169.254.7.7", "100.64.0.1", "168.63.129.16"],
)
def test_a_private_or_link_local_address_is_permitted_only_if_listed(address):
    def permits(*listed):
        settings = NetworkSettings(hosts=[HOST], private_addresses=listed)
        return settings.permits(IPv4Address(address))

    assert (permits(), permits("10.9.0.0/16"), permits(address)) == (False, False, True)


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "224.0.0.1"])
def test_the_proxys_own_address_cannot_be_listed(address):
    settings = NetworkSettings(hosts=[HOST], private_addresses=["0.0.0.0/0"])

    assert not settings.permits(IPv4Address(address))


class Script:
    """A stream that says what a proxy's container would."""

    def __init__(self, *pieces):
        self.sent, self._pieces = b"", queue.SimpleQueue()
        for piece in (*pieces, b""):
            self._pieces.put(piece)

    def receive(self, timeout):
        return self._pieces.get()

    def send(self, data, timeout):
        self.sent += data
        return len(data)

    def close(self):
        pass


def test_squid_is_told_only_of_names_with_a_permitted_address():
    hosts = ["link.test:80", "mixed.test:80", "none.test:80"]
    stream = Script(
        b"address link.test 169.254.7.7\naddress mixed.test 10.0.0.1\naddress mix",
        b"ed.test 93.184.216.34\nresolved\n",
    )

    shut = Proxy(stream, "sha256:a", hosts).open(NetworkSettings(hosts=hosts), "10.9.0.2", "")

    assert stream.sent.startswith(b"93.184.216.34 mixed.test\\n\n")
    assert [host.partition(":")[0].encode() in stream.sent for host in hosts] == [0, 1, 0]
    assert "`link.test:80` stayed shut: it leads to a private address" in shut[0]
    assert "`none.test:80` stayed shut: no IPv4 address" in shut[1]


@pytest.mark.parametrize(
    ("log", "is_complete"), [(b"ended\n", True), (b"", False), (b"connection ?\nended\n", False)]
)
def test_a_log_is_complete_only_if_it_was_all_read(log, is_complete):
    assert Proxy(Script(b"resolved\n", log), "sha256:a", []).end().is_complete == is_complete
