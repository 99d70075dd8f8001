"""What code can reach: the network, the host, privileges and other sessions."""

import io
import json
import select
import socket
import threading
from contextlib import closing

import pytest

from sandbox.backends.base import Owner
from sandbox.backends.docker.backend import DockerBackend
from sandbox.engine import connect
from sandbox.profiles import DEFAULT_IMAGE, Profile
from tests.sandbox.driver import Session, python, shell
from tests.sandbox.gvisor import on_both_runtimes

pytestmark = on_both_runtimes

CARELESS_STEPS = """
USER 0
RUN cp /usr/bin/id /usr/bin/rootid && chmod u+s /usr/bin/rootid && mkdir -m 777 /data
VOLUME /data
"""
DNS_QUERY = bytes.fromhex("0001010000010000000000000474657374000001" + "0001")


@pytest.fixture(scope="module")
def careless_image(engine, new_tag):
    """Runs as root, has a setuid program, and asks for a volume."""
    tag, dockerfile = new_tag(), io.BytesIO(f"FROM {DEFAULT_IMAGE}{CARELESS_STEPS}".encode())
    engine.images.build(fileobj=dockerfile, tag=tag, network_mode="none", forcerm=True)
    return tag


@pytest.fixture(scope="module")
def host_address():
    """This machine as a container on the usual engine's bridge sees it."""
    with closing(connect()) as usual:
        container = usual.containers.run(DEFAULT_IMAGE, ["sleep", "60"], detach=True)
        try:
            container.reload()
            yield container.attrs["NetworkSettings"]["Networks"]["bridge"]["Gateway"], container
        finally:
            container.remove(force=True)


@pytest.mark.parametrize(
    ("kind", "payload"),
    [("SOCK_STREAM", b"hello"), ("SOCK_DGRAM", b"hello"), ("SOCK_DGRAM", DNS_QUERY)],
    ids=["tcp", "udp", "dns"],
)
def test_code_cannot_reach_a_listener_on_the_host(box, host_address, kind, payload):
    address, ordinary_container = host_address
    with socket.socket(type=getattr(socket, kind)) as listener:
        listener.bind((address, 0))
        if kind == "SOCK_STREAM":
            listener.listen()
        caller = python(f"""
            import socket
            line = socket.socket(type=socket.{kind})
            line.settimeout(10)
            line.connect({listener.getsockname()})
            line.send({payload})
        """)

        outcome = box.run(caller)

        assert outcome.exit_code == 1
        assert not select.select([listener], [], [], 0)[0]
        ordinary_container.exec_run(["python", "-c", caller.code])
        assert select.select([listener], [], [], 10)[0], "the listener was out of anyone's reach"


def test_neither_the_consoles_environment_nor_its_proxy_gets_in(
    platform, store, tmp_path, monkeypatch, engine
):
    proxies = {"proxies": {"default": {"httpProxy": "http://user:hunter2@127.0.0.1:1"}}}
    (tmp_path / "config.json").write_text(json.dumps(proxies))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("MAYRUN_TOKEN", "hunter2")
    backend = DockerBackend(Owner("test-environment", "runner"), host=platform.host)

    with closing(Session(backend, Profile(runtime=platform.runtime), store)) as session:
        session.start()
        (container,) = engine.containers.list(filters={"label": f"mayrun.session={session.id}"})
        names = session.output_of(python("import os; print(*sorted(os.environ))"))

    assert names == "HOME LANG PATH"
    assert "hunter2" not in json.dumps(container.attrs)


def test_there_is_no_docker_socket(box):
    # Not `find -type s`: it trusts the folder's own record, which knows nothing of mounts.
    search = python("""
        import pathlib
        mounts = [line.split()[4] for line in open("/proc/self/mountinfo")]
        places = [*map(pathlib.Path, mounts), *pathlib.Path("/run").rglob("*")]
        print([str(place) for place in places if place.is_socket()])
    """)

    assert box.output_of(search) == "[]"


def test_no_process_is_root_or_holds_a_capability(open_session, careless_image):
    session = open_session(careless_image)

    lines = session.output_of(shell("grep -hE '^(Uid|Gid|Cap)' /proc/[0-9]*/status")).splitlines()

    assert {tuple(line.split()[1:]) for line in lines} == {("65532",) * 4, ("0" * 16,)}


def test_a_setuid_program_gains_nothing(open_session, careless_image):
    assert open_session(careless_image).output_of(shell("rootid -u")) == "65532"


def test_code_cannot_make_a_user_namespace_on_the_hosts_kernel(box, platform):
    if platform.runtime == "runsc":
        assert "gVisor" in box.output_of(shell("dmesg"))
    else:
        assert b"Operation not permitted" in box.run(shell("unshare --user true")).output


def test_only_the_scratch_folders_can_be_written(open_session, careless_image):
    session = open_session(careless_image)

    written = session.output_of(
        shell("""
            for folder in / /etc /usr/bin /opt/mayrun /var/tmp /run /dev /data /tmp ~ .; do
                if touch $folder/mark 2>/dev/null; then echo $folder; fi
            done
        """)
    )

    assert written.split() == ["/tmp", "/home/sandbox", "."]


def test_one_session_cannot_see_anothers_files_or_processes(open_session):
    owner, snoop = open_session(), open_session()
    owner.give({"payroll.csv": b"secret"})
    snoop.start()
    seen = []

    def look_around(_):
        search = "find / -name 'payroll*' -not -path '/proc/*' 2>/dev/null; ps -e -o comm="
        seen.append(snoop.output_of(shell(search)))
        stop.set()

    stop = threading.Event()
    owner.run(
        shell("cp payroll.csv /tmp; cp payroll.csv /dev/shm; sleep 60 & echo ready; wait"),
        on_output=look_around,
        stop=stop,
    )

    assert "payroll" not in seen[0]
    assert "sleep" not in seen[0]


def test_output_is_not_copied_to_the_engines_log(box, engine):
    box.start()

    (container,) = box.containers(engine)

    assert container.attrs["HostConfig"]["LogConfig"]["Type"] == "none"
