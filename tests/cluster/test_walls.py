"""What code in a pod can reach and use up. Calls go only to listeners that the test started."""

import os
import select
import socket
from contextlib import closing

import pytest

from sandbox.profiles import MIB
from tests.sandbox import test_isolation, test_limits
from tests.sandbox.driver import Session, python, shell, text, told

# These hold in a pod word for word as they do in a container.
for _module, _names in {
    test_isolation: ("one_session_cannot_see_anothers_files_or_processes",),
    test_limits: (
        "a_memory_hog_is_killed_and_told_the_limit",
        "filling_memory_with_files_is_also_out_of_memory",
        "no_folder_takes_more_than_its_cap",
        "a_full_workspace_says_so_and_keeps_the_old_files",
        "a_file_cannot_grow_past_its_limit",
        "open_files_are_capped_and_the_cap_cannot_be_raised",
        "a_flood_of_output_keeps_its_head_and_tail",
        "endless_output_does_not_outrun_the_timeout",
    ),
}.items():
    globals().update({f"test_{name}": getattr(_module, f"test_{name}") for name in _names})


@pytest.mark.parametrize("kind", ["SOCK_STREAM", "SOCK_DGRAM"])
def test_code_cannot_reach_its_node_even_where_policies_are_ignored(cluster, node, store, kind):
    from sandbox.backends.kubernetes.walls import Role

    with (
        cluster.place("-unenforced") as place,
        place.backend() as backend,
        socket.socket(type=getattr(socket, kind)) as listener,
        closing(Session(backend, place.profile(), store)) as session,
    ):
        listener.bind((node.address, 0))
        if kind == "SOCK_STREAM":
            listener.listen()
        caller = python(f"""
            import socket
            line = socket.socket(type=socket.{kind})
            line.connect({listener.getsockname()})
            line.send(b"hello")
        """)

        assert "The sandbox has no network." in session.run(caller).notices
        assert not select.select([listener], [], [], 0)[0]
        session.close()
        session.sandbox = backend._start(session.profile, cluster.image, "unfiltered", Role.SUBJECT)
        session.run(caller)
        assert select.select([listener], [], [], 10)[0], "the listener was out of anyone's reach"


def test_processes_can_still_talk_to_each_other(box):
    code = "import multiprocessing as m\nwith m.Manager() as manager: print(manager.list([1, 2]))"

    assert box.output_of(python(code)) == "[1, 2]"


def test_there_is_no_token_service_variable_or_name_server(box):
    names = box.output_of(python("import os; print(*sorted(os.environ))"))
    found = box.output_of(
        shell("""
            cat /etc/resolv.conf
            cat /proc/1/environ 2>/dev/null
            find /run /var/run/ -path '*secrets*'
        """)
    )

    assert names == "HOME LANG PATH"
    assert found == "nameserver 127.0.0.1"


def test_no_process_is_root_or_holds_a_capability(box):
    lines = box.output_of(shell("grep -hE '^(Uid|Gid|Cap)' /proc/[0-9]*/status")).splitlines()

    assert {tuple(line.split()[1:]) for line in lines} == {("65532",) * 4, ("0" * 16,)}


def test_only_the_scratch_folders_can_be_written(box):
    places = (
        "/ /etc /etc/hosts /var/tmp /run /dev /dev/termination-log /root/termination-log /tmp ~ ."
    )

    written = box.output_of(shell(f"for at in {places}; do test ! -w $at || echo $at; done"))

    assert written.split() == ["/tmp", "/home/sandbox", "."]


def test_only_the_workspace_carries_over(box):
    pod = box.start().pod
    first = box.run(shell("touch kept /tmp/a /dev/shm/b ~/c; setsid sleep 600 &"))

    left = box.output_of(shell("ls . /tmp /dev/shm ~ | grep -v : | xargs; ! pgrep sleep"))

    assert box.sandbox.pod is pod
    assert "'/tmp/a'" in told(first)
    assert left == "kept"


def test_a_flood_of_processes_is_cut_off(box, cluster):
    flood = f"""
        import os, signal
        for _ in range({2 * cluster.processes}):
            os.fork() or signal.pause()
    """

    assert "BlockingIOError" in text(box.run(python(flood)))
    assert box.still_works()


def test_a_flood_of_files_is_refused(open_session):
    session = open_session(files=50)

    outcome = session.run(python("for n in range(1000): open(f'f{n}', 'w').close()"))

    assert "the limit is 50 files" in told(outcome)
    assert session.paths == []


def test_a_large_file_crosses_both_ways(box):
    box.give({"in.bin": (contents := os.urandom(16 * MIB))})

    box.output_of(python("open('out.bin', 'wb').write(open('in.bin', 'rb').read()[::-1])"))

    assert box.read("out.bin") == contents[::-1]


def test_neither_output_nor_files_can_be_read_in_the_nodes_log(box, node):
    box.output_of(shell("yes payroll | head -c 100000 | tee payroll.txt"))

    (log,) = (node.folder / "pod-logs").glob(f"*_{box.sandbox.pod.name}_*/sandbox/0.log")

    assert log.stat().st_size > 150_000
    assert b"payroll" not in log.read_bytes()


def test_under_a_runtime_class_a_pod_serves_one_run(cluster, place, node, open_session):
    # runc under another name. The node has no gVisor or Kata.
    kind = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass"}
    cluster.create(**kind, metadata={"name": place.namespace}, handler="runc")
    session = open_session(runtime=place.namespace)
    first = session.start()

    assert place.pods(f"mayrun.session={session.id}")[0]["spec"]["runtimeClassName"]
    session.output_of(shell("echo kept > file"))
    assert not first.usable
    assert session.output_of(shell("cat file")) == "kept"


def test_a_pod_near_its_deadline_takes_no_new_run(box, monkeypatch):
    monkeypatch.setattr("sandbox.backends.kubernetes.sandbox.REUSE_SECONDS", 0)

    assert not box.start().usable


def test_a_warm_pod_is_labelled_with_the_session_that_takes_it(box, place):
    box.warm = True

    assert box.still_works()

    box.backend.owner.background.wait(at_most=0)
    (pod,) = place.pods(f"mayrun.session={box.id}")
    assert pod["metadata"]["name"] == box.sandbox.pod.name
