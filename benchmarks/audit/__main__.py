import argparse
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from statistics import median

from console.process import startup

APPENDS = 500
FEWEST_EVENTS = 5_000
PACKED = 10_000
_SETTINGS = ("MAYRUN_", "DATABASE_URL", "REDIS_URL")
# Read by the child itself: the kernel's count for a child includes its parent's before the exec.
_WITH_PEAK = """
import atexit, re, sys
from {} import main
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(peak(), file=sys.stderr))
sys.exit(main())
"""


def build(events: int) -> None:
    from approvals.actions import checkpoints, indexing, tallies
    from approvals.audit.proofs import record_size
    from approvals.models import Team
    from benchmarks.audit.copies import repeat_to
    from benchmarks.audit.history import History

    if record_size() < events // 10:
        History(events).grow_to(events // 10)
    if record_size() < events:
        time_appends()
        repeat_to(events)
        time_appends()
    start = time.perf_counter()
    tallies.tally(Team.objects.values_list("id", flat=True))
    print(f"Tallying took {time.perf_counter() - start:.0f} s")
    checkpoints.sign()
    indexing.catch_up()


def time_appends() -> None:
    from approvals.actions import sign_ins
    from approvals.audit.proofs import record_size
    from approvals.models import User

    user, size, times = User.objects.earliest("id"), record_size(), []
    cpu = time.process_time()
    for _ in range(APPENDS):
        start = time.perf_counter()
        sign_ins.note_success(user, sign_ins.Means.PASSWORD)
        times.append(1000 * (time.perf_counter() - start))
    each = 1000 * (time.process_time() - cpu) / APPENDS
    print(f"Append at {size:,} events: median {median(times):.2f} ms, {each:.2f} ms of CPU")


def time_pages() -> None:
    from benchmarks.audit import pages

    pages.measure()


def time_tree() -> None:
    from approvals.audit import leaves

    start, cpu = time.perf_counter(), time.process_time()
    events = leaves.check_all().events
    rate = events / (time.perf_counter() - start)
    cpu_rate = events / (time.process_time() - cpu)
    print(f"Verify's pass over the tree: {rate:,.0f} events a second, {cpu_rate:,.0f} a CPU second")


def time_packs() -> None:
    from approvals.audit.keys import Signer
    from approvals.models import Event, EventKind, Team

    team = Team.objects.get(name="default")
    submitted = Event.objects.filter(kind=EventKind.REQUEST_SUBMITTED, team_id=team.id)
    times = list(submitted.order_by("at").values_list("at", flat=True)[:PACKED])
    period = ["--team", team.name, "--since", f"{times[0]:%F}", "--until", f"{times[-1]:%F}"]
    key = str(Signer.load().public_key)
    for label, more in {"a period": [], "a file in it": ["--file", "*_1*.csv"]}.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "pack.zip")
            time_command(f"Making a pack of {label}", "pack", *period, *more, str(path))
            said = time_program("Verifying it", "mayrun_verify.command", str(path), "--key", key)
            print(f"It is {path.stat().st_size / 1e6:.0f} MB. The verifier said:")
            print(textwrap.indent(said, "    "))


def time_command(label: str, *arguments: str) -> None:
    time_program(label, "console.commands", "audit", *arguments, output=subprocess.DEVNULL)


def time_program(label: str, module: str, *arguments: str, output: int = subprocess.PIPE) -> str:
    start = time.perf_counter()
    command = [sys.executable, "-c", _WITH_PEAK.format(module), *arguments]
    ran = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
    if ran.returncode:
        raise SystemExit(ran.stderr)
    peak, seconds = int(ran.stderr.split()[-1]) * 1024 / 1e6, time.perf_counter() - start
    print(f"{label}: {seconds:.0f} s, peak memory {peak:.0f} MB")
    return ran.stdout


PARTS = {
    "pages": time_pages,
    "tree": time_tree,
    "packs": time_packs,
    "verify": lambda: time_command("Verifying the record", "verify"),
    "jsonl": lambda: time_command("Exporting events", "export", "--format", "jsonl"),
    "csv": lambda: time_command("The table", "export", "--format", "csv", "--rows", "requests"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--data", help="build in this folder and keep it, or use it again")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=list(PARTS))
    given = parser.parse_args()
    if given.events < FEWEST_EVENTS:
        parser.error(f"--events must be {FEWEST_EVENTS:,} or more.")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        # A made-up history must not reach a real console's database, folder or webhook.
        for name in [name for name in os.environ if name.startswith(_SETTINGS)]:
            del os.environ[name]
        os.environ |= {"MAYRUN_DATA": given.data or scratch, "MAYRUN_VERIFY_HOURS": "0"}
        startup.load_django()
        startup.prepare()
        start = time.perf_counter()
        build(given.events)
        print(f"Building the history took {time.perf_counter() - start:.0f} s")
        for part in given.only:
            PARTS[part]()


main()
