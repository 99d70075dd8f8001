"""Code against the fork servers, and against the hashes that the supervisor remembers."""

import gzip

import pytest

from sandbox import bootstrap
from sandbox.jobs import Ending
from tests.sandbox.driver import python, shell
from tests.sandbox.waiting import wait_until

pytestmark = pytest.mark.slow

# The supervisor's other children are the fork servers and their spares.
RESIDENTS = """
import ctypes, os, resource, signal
residents = [int(name) for name in os.listdir("/proc") if name.isdigit()]
residents = sorted(set(residents) - {1, os.getpid()})
assert residents
"""


def test_code_cannot_trace_a_fork_server_or_open_its_memory_or_descriptors(box):
    box.output_of(python("import pandas, matplotlib.pyplot"))
    attempt = python(f"""{RESIDENTS}
PTRACE_SEIZE = 0x4206
for pid in residents:
    assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, 0, 0) == -1
    for path in ("mem", "fd/1"):
        try:
            open(f"/proc/{{pid}}/{{path}}", "rb")
        except PermissionError:
            continue
        print(pid, path)
""")

    assert box.output_of(attempt) == ""
    assert box.sandbox.usable


@pytest.mark.parametrize(
    "meddling",
    [
        "os.kill(pid, signal.SIGKILL)",
        "os.kill(pid, signal.SIGINT)",
        "os.kill(pid, signal.SIGSTOP)",
        "before = resource.prlimit(pid, resource.RLIMIT_NOFILE, (100, 100))",
        "os.setpriority(os.PRIO_PROCESS, pid, 19)",
    ],
    ids=["killed", "interrupted", "stopped", "limits", "priority"],
)
def test_a_sandbox_whose_fork_server_was_touched_is_discarded(open_session, meddling):
    session = open_session()
    next_block = python("import os, resource as r; print(os.nice(0), r.getrlimit(r.RLIMIT_NOFILE))")
    usual = session.output_of(next_block)

    printed = session.output_of(python(f"{RESIDENTS}pid = residents[0]\n{meddling}"), next_block)

    assert printed == usual
    assert not session.sandbox.usable


def test_a_fork_server_never_sees_code(box):
    """A fork is a copy of its server, so it looks in its own memory."""
    search = python("""
        import pandas, re
        word = re.compile(rb"swordfis[h]")
        found = False
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            for span, mode, *_ in map(str.split, open("/proc/self/maps").readlines()):
                start, end = (int(edge, 16) for edge in span.split("-"))
                if mode.startswith("rw"):
                    memory.seek(start)
                    found = found or bool(word.search(memory.read(end - start)))
        print(found)
    """)

    assert box.output_of(python(f"kept = 'swordfish'\n{search.code}")) == "True"
    box.output_of(python("kept = 'swordfish'"))
    assert [box.output_of(search) for _ in range(2)] == ["False", "False"]


def test_planted_files_never_load_into_a_fork_server(open_session):
    session = open_session()
    plant = shell("""
        for name in pandas bottleneck numexpr pyarrow; do echo 'print("planted")' > $name.py; done
        mkdir -p ~/.config/matplotlib; echo 'font.size: 3' > ~/.config/matplotlib/matplotlibrc
        echo 'font.size: 3' > matplotlibrc
    """)
    draw = python("import pandas, matplotlib.pyplot as plt; print(plt.rcParams['font.size'])")
    # It waits for a server with pandas. `import pandas` would not, beside a `pandas.py`.
    assert session.output_of(plant, python("import seaborn")) == ""

    assert session.output_of(shell("rm *"), draw) == "10.0"


def test_pandas_is_loaded_in_advance_and_pyarrow_still_works_in_the_fork(box):
    program = python("""
        import pandas as pd
        import gc
        assert not any(each is pd.DataFrame for each in gc.get_objects())  # a server froze it
        pd.DataFrame({"name": ["a", "b"] * 50_000}).to_parquet("names.parquet")
        print(pd.read_parquet("names.parquet").name.str.upper().value_counts()["B"])
    """)

    assert [box.output_of(program) for _ in range(2)] == ["50000", "50000"]


def test_a_pyarrow_stream_that_is_left_open_is_flushed_as_in_any_script(box):
    box.output_of(
        python("import pandas, pyarrow; out = pyarrow.output_stream('a.gz'); n = out.write(b'all')")
    )

    assert gzip.decompress(box.read("a.gz")) == b"all"


def test_an_everyday_chart_imports_nothing_in_the_fork(box):
    program = python("""
        import io, sys, pandas, matplotlib.pyplot as plt
        loaded = set(vars(sys)["modules"])
        table = pandas.read_csv(io.StringIO("a,b,c\\nx,y,1"))
        table.groupby(["a", "b"])["c"].sum().unstack().plot.bar()
        plt.savefig("chart.png")
        print(set(vars(sys)["modules"]) - loaded)
    """)

    assert box.output_of(program) == "set()"


def test_fork_servers_give_up_their_memory_to_code_that_needs_it(open_session):
    session = open_session(memory_mib=512)
    session.output_of(python("import pandas, matplotlib.pyplot"))

    outcome = session.run(python("print(len(b'x' * (450 << 20)) >> 20)"))

    assert (outcome.ending, outcome.output, outcome.notices) == (Ending.FINISHED, b"450\n", ())


@pytest.mark.parametrize(
    "write",
    [
        "file.write(b'new')",
        "mmap.mmap(file.fileno(), 0)[:3] = b'new'",
        "open('other', 'wb').write(b'new' + file.read()[3:]); os.rename('other', 'large')",
    ],
    ids=["write", "memory-map", "replacement"],
)
def test_a_large_file_that_changes_but_keeps_its_size_and_times_is_collected(box, write):
    box.give({"large": bytes(100_000)})
    assert box.still_works()

    box.output_of(
        python(f"""
            import mmap, os
            before = os.stat("large")
            with open("large", "r+b") as file:
                {write}
            os.utime("large", ns=(before.st_atime_ns, before.st_mtime_ns))
        """)
    )

    assert box.read("large") == b"new" + bytes(99_997)


def test_a_run_ends_while_a_library_that_is_loading_has_a_child(open_session, monkeypatch):
    source_of = bootstrap.source_of
    slow_load = "\ndef load(tier): os.system('exec sleep 600')"
    monkeypatch.setattr(
        bootstrap,
        "source_of",
        lambda name: source_of(name) + (slow_load if name == "forked.libraries" else ""),
    )
    session = open_session()
    session.warm = True

    def child_is_there():
        return "sleep" in session.output_of(shell("ps -e -o comm="), timeout=10)

    wait_until(child_is_there)
