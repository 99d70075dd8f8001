"""What a pod costs the node, the control plane and the runner.

python -m tests.cluster .venv/bin/python -m tests.cluster.measure
"""

import os
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandbox.profiles import MIB
from tests.cluster.own.node import Node
from tests.cluster.rig import Cluster
from tests.sandbox.driver import Session, python
from tests.sandbox.store import FolderStore

PODS, SINGLES, RUNS, IDLE_SECONDS, MOVED_MIB = 20, 5, 200, 20, 32
NODE = Node(Path(os.environ["TEST_CLUSTER_NODE"]))
PROC = Path("/proc", (NODE.folder / "first.pid").read_text(), "root/proc")
CGROUPS = PROC.parent / "sys/fs/cgroup"
CONTROL_PLANE = ("kube-apiserver", "etcd", "kube-scheduler", "kube-controller-manager")


def cpu_seconds():
    def of(program):
        fields = (PROC / NODE.pid_of(program) / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def within(group):
        return int((CGROUPS / "cpuacct" / group / "cpuacct.usage").read_text()) / 1e9

    control, pods = sum(map(of, CONTROL_PLANE)), within("kubepods")
    node = within(".") - control - pods
    return {"control plane": control, "node": node, "pod": pods, "runner": time.process_time()}


def memory_mib():
    def anonymous(process):
        status = (process / "status").read_text()
        return int(status.partition("RssAnon:")[2].split()[0]) / 1024

    def working_set(group):
        counts = (CGROUPS / "memory" / group / "memory.stat").read_text().split()
        used = int((CGROUPS / "memory" / group / "memory.usage_in_bytes").read_text())
        return (used - int(counts[counts.index("total_inactive_file") + 1])) / MIB

    programs = {each: (each / "comm").read_text().strip() for each in PROC.glob("[0-9]*")}
    on_node = ("kubelet", "containerd", "containerd-shim")
    return {
        "control plane": sum(anonymous(PROC / NODE.pid_of(name)) for name in CONTROL_PLANE),
        "node": sum(anonymous(each) for each, name in programs.items() if name in on_node),
        "pod": working_set("kubepods"),
        "runner": anonymous(Path("/proc/self")),
    }


def spent(work, baseline=None):
    """CPU-seconds, less what the cluster would have used in that time anyway."""
    before, began = cpu_seconds(), time.monotonic()
    work()
    took, usual = time.monotonic() - began, baseline or Counter()
    return {part: now - before[part] - usual[part] * took for part, now in cpu_seconds().items()}


def idle_rate():
    return scaled(spent(lambda: time.sleep(IDLE_SECONDS)), 1 / IDLE_SECONDS)


def scaled(figures, factor):
    return {part: figure * factor for part, figure in figures.items()}


def less(figures, others):
    return {part: figure - others[part] for part, figure in figures.items()}


def show(title, figures):
    print(f"{title}:", ", ".join(f"{part} {n:.2f}" for part, n in figures.items()), flush=True)


def timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def measure(place, backend, store):
    profile = place.profile(settings={"reserved_cpus": 0.01, "reserved_memory_mib": 64})
    sessions = [Session(backend, profile, store) for _ in range(PODS)]
    backend.image(profile)
    backend.owner.background.wait(at_most=0)
    empty_rate, empty = idle_rate(), memory_mib()
    show("An empty cluster, cores", empty_rate)

    def start_all():
        alone = statistics.median(timed(each.start) for each in sessions[:SINGLES])
        with ThreadPoolExecutor(5) as threads:
            rest = timed(lambda: list(threads.map(Session.start, sessions[SINGLES:])))
        print(f"A start alone: {alone:.2f} s. Five at a time: {(PODS - SINGLES) / rest:.2f} a s")

    show("Starting a pod, CPU-ms", scaled(spent(start_all, empty_rate), 1000 / PODS))
    full_rate = idle_rate()
    show("An idle pod, millicores", scaled(less(full_rate, empty_rate), 1000 / PODS))
    show("An idle pod, MiB", scaled(less(bare := memory_mib(), empty), 1 / PODS))

    first, times = sessions[0], []

    def print_often():
        times.extend(timed(first.still_works) for _ in range(RUNS))

    show("A print, CPU-ms", scaled(spent(print_often, full_rate), 1000 / RUNS))
    print(f"A print, median: {statistics.median(times):.3f} s")
    for each in sessions[1:4]:
        each.output_of(python("import pandas, matplotlib.pyplot"))
    print(f"Loading pandas and matplotlib adds {(memory_mib()['pod'] - bare['pod']) / 3:.0f} MiB")
    writing = python(f"import os; open('out', 'wb').write(os.urandom({MOVED_MIB * MIB}))")
    moving = spent(lambda: first.output_of(writing), full_rate)
    show("A MiB collected, CPU-ms", scaled(moving, 1000 / MOVED_MIB))

    def remove_all():
        for each in sessions:
            each.close()
        backend.owner.background.wait(at_most=0)

    show("Removing a pod, CPU-ms", scaled(spent(remove_all, empty_rate), 1000 / PODS))
    print(f"Load average: {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder)).place() as place,
        place.backend() as backend,
    ):
        measure(place, backend, FolderStore(Path(folder, "store")))
