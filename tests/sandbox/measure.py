"""Prints the figures of the sandbox in docs/reference/figures.md."""

import os
import resource
import statistics
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

from sandbox.backends.base import Owner
from sandbox.backends.docker.backend import DockerBackend
from sandbox.engine import connect
from sandbox.manifest import Entry, Manifest
from sandbox.profiles import DEFAULT_PROFILE, MIB
from tests.sandbox.driver import Session, python, shell
from tests.sandbox.store import FolderStore

GROUP_BY = """
import pandas
totals = pandas.read_csv("sales.csv").groupby("region")["amount"].sum()
print(totals)
"""
CHART = GROUP_BY + "import matplotlib.pyplot as plt\ntotals.plot.bar()\nplt.savefig('chart.png')"
SALES = "region,amount\n" + "".join(f"r{n % 8},{n % 997}.5\n" for n in range(100_000))


def row(name, action, times=1, between=lambda: None):
    peak_before, seconds = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, []
    for _ in range(times):
        between()
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    growth = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_before) / 1024
    name += f", median of {times}" if times > 1 else ""
    print(f"| {name} | {statistics.median(seconds):.3f} s | {growth:.0f} MiB |")


def measure(session):
    print("| Under runc | Time | Rise in the host process's peak memory |\n| --- | --- | --- |")
    image = session.backend.image(session.profile)
    row("Start a sandbox", session.start, 7, between=session.close)
    row("`print`", session.still_works, 31)
    row("The self-test", lambda: session.backend.self_test(session.profile, image.id), 3)

    session.give({"sales.csv": SALES.encode()})
    session.output_of(python(CHART))
    row("A pandas group-by over 100,000 rows", lambda: session.output_of(python(GROUP_BY)), 15)
    row("The same with a chart saved", lambda: session.output_of(python(CHART)), 7)
    idle_mib = working_set(session) / MIB

    big = session.store.save(os.urandom(MIB) for _ in range(256))
    session.manifest = Manifest.of([Entry("big", size=256 * MIB, sha256=big)])
    row("`print`, sending a 256 MiB input", session.still_works)
    row("`print`, with that file at rest", session.still_works, 5)

    session.manifest = Manifest()
    row("Print 1 GiB", lambda: session.run(shell("head -c 1G /dev/zero")))
    many = python("for n in range(10_000): open(str(n), 'w').write(str(n))")
    row("Write and collect 10,000 files, with no fsync", lambda: session.output_of(many))
    row("`print`, with those files at rest", session.still_works, 5)
    print(f"\nWith every fork server loaded, an idle sandbox's working set is {idle_mib:.0f} MiB.")


def working_set(session):
    with closing(connect()) as engine:
        memory = session.containers(engine)[0].stats(stream=False)["memory_stats"]
    return memory["usage"] - memory["stats"]["inactive_file"]


if __name__ == "__main__":
    backend = DockerBackend(Owner(f"measure-{uuid.uuid4().hex}", "runner"))
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Session(backend, DEFAULT_PROFILE, FolderStore(Path(folder)))) as session,
    ):
        measure(session)
