"""A real ipykernel in a real sandbox."""

import threading
import uuid

import pytest

from sandbox.backends.base import Owner
from sandbox.backends.jupyter import kernel_sandbox
from sandbox.backends.jupyter.backend import JupyterBackend
from sandbox.jobs import Ending, Table
from sandbox.manifest import Owner as FileOwner
from sandbox.profiles import Profile
from tests.sandbox.driver import python, shell, text
from tests.sandbox.waiting import wait_until


@pytest.fixture(scope="module")
def sandbox_backend(platform):
    backend = JupyterBackend(Owner(f"test-{uuid.uuid4().hex}", "runner"), host=platform.host)
    yield backend
    backend.owner.background.wait(at_most=0)
    backend.sweep(live_runners=())


def test_variables_last_through_failures_and_shell_blocks(box):
    box.output_of(python("x = 6"), shell("true"), python("y = 7"))
    failed = box.run(python("z = 1\n1 / 0\nz = 2"), python("z = 3"))

    assert (failed.exit_code, failed.cell.is_complete) == (1, False)
    assert box.output_of(python("x * y, z")) == "(42, 1)"


@pytest.mark.parametrize(("code", "status"), [("exit()", 0), ("raise SystemExit(3)", 3)])
def test_leaving_early_gives_the_status_and_keeps_the_kernel(box, code, status):
    outcome = box.run(python(code))

    assert (outcome.exit_code, outcome.output) == (status, b"")
    assert (outcome.cell.keeps_state, outcome.cell.is_complete) == (True, False)


def test_escapes_work_and_plain_python_is_never_taken_for_a_command(box):
    escapes = python("word = 'hi'\n!echo {word}\nsaid = !echo $word\n%matplotlib inline\nsaid")

    assert box.output_of(escapes) == "hi\n['hi']"
    assert "NameError: name 'ls'" in text(box.run(python("ls -la")))
    assert "NameError: name 'get_ipython'" in text(box.run(python("eval('get_ipython', {})")))
    assert box.output_of(python("_")) == "''"


def test_asyncio_run_works_beside_a_top_level_await(box):
    define = """
        import asyncio
        async def twice(n):
            async with asyncio.timeout(30):
                return await asyncio.sleep(0, 2 * n)
    """
    cells = "asyncio.run(twice(1))", "await twice(2)", "asyncio.run(twice(await twice(3)))"

    assert box.output_of(python(define), *map(python, cells)).split() == ["2", "4", "12"]


def test_tables_keep_their_columns_in_later_cells(box):
    box.output_of(python("import numpy, pandas\nwide = numpy.arange(60).reshape(2, 30)"))

    lines = box.output_of(python("pandas.DataFrame(wide)"), python("wide")).splitlines()

    assert (len(lines), lines[0].split()) == (5, [str(n) for n in range(30)])


def test_a_missing_name_is_not_blamed_on_a_new_python(box):
    assert box.run(python("never_set")).notices == ()


@pytest.mark.parametrize(
    "waiting",
    [
        *("time.sleep(60)", "await asyncio.sleep(60)", "!sleep 60"),
        pytest.param("asyncio.run(asyncio.sleep(60))", marks=pytest.mark.slow),
    ],
)
def test_a_timeout_interrupts_the_cell_and_keeps_the_state(box, waiting):
    box.output_of(python("import asyncio, time\nstage = 1"))

    outcome = box.run(python(f"{waiting}\nstage = 2"), timeout=1)

    assert (outcome.ending, outcome.notices) == (Ending.TIMED_OUT, ("Timed out after 1 s.",))
    assert box.output_of(python("stage")) == "1"


def test_a_stop_keeps_the_state(box):
    stop = threading.Event()
    cell = python("import time\nkept = 5\nprint()\ntime.sleep(60)")

    assert box.run(cell, on_output=lambda _: stop.set(), stop=stop).ending is Ending.STOPPED
    assert box.output_of(python("kept")) == "5"


def test_an_older_manifest_undoes_a_cells_files_and_keeps_its_variables(box):
    box.give({"ledger": b"kept"}, modified=1_741_000_000_000_000)
    before = box.manifest
    box.output_of(
        python("""
            import os
            still_open = open("ledger", "r+b", buffering=0)
            still_open.write(b"overwritten")
            os.mkdir("out")
            os.chdir("out")
        """)
    )

    box.manifest = before
    look = "still_open.seek(0)\nos.listdir(), still_open.read(), os.path.getmtime('ledger')"

    assert box.output_of(python(look)) == "(['ledger'], b'kept', 1741000000.0)"
    assert box.manifest == before


def test_nothing_runs_between_cells_or_in_a_shell_block(box):
    box.output_of(
        python("""
            import subprocess, threading, time
            ticks, is_ticking = [time.monotonic()], True
            def tick():
                while is_ticking:
                    ticks.append(time.monotonic())
                    time.sleep(0.001)
            threading.Thread(target=tick).start()
        """),
        shell("setsid sleep 600 &"),
    )

    seen = box.output_of(shell("kill -CONT -1; sleep 0.5; ps -eL -o stat=,comm="))
    look = """
        is_ticking, at = False, [*ticks, time.monotonic()]
        max(b - a for a, b in zip(at, at[1:]))
    """

    assert float(box.output_of(python(look))) >= 0.5
    assert "sleep" not in seen
    assert sum(line.startswith("t") for line in seen.splitlines()) > 1


def test_the_import_rules_are_those_of_each_cell(box):
    box.give({"tools.py": b"value = 3"})

    assert "was not read" in text(box.run(python("import tools"), importable=frozenset()))
    assert box.output_of(python("import tools\ntools.value")) == "3"


def test_an_upload_wins_over_a_library_that_the_kernel_has_loaded(box):
    box.output_of(python("import statistics"))
    box.give(
        {"statistics.py": b"mean = 'own'", "json.py": b"print('planted')"}, owner=FileOwner.USER
    )

    assert box.output_of(python("import statistics\nstatistics.mean")) == "'own'"
    assert box.output_of(python("%time from statistics import mean\nmean")).endswith("'own'")
    assert box.output_of(python("import seaborn")) == ""


def test_tables_come_back_as_text_and_pictures_as_files(box):
    outcome = box.run(
        python("""
            import pandas as pd
            from IPython.display import HTML, Image
            df = pd.DataFrame({"city": ["Pune", "Pune"], "tag": ["<b>", "c"], "n": [1, 2]})
            df.plot()
            display(HTML("<script>1</script>"), df.groupby(["city", "tag"]).sum())
        """),
        python("Image('figure-1.png')"),
    )

    head, body = (("", "", "n"), ("city", "tag", "")), (("Pune", "<b>", "1"), ("", "c", "2"))
    assert outcome.cell.tables == (Table(head, body),)
    assert box.paths == ["figure-1.png", "figure-2.png"]
    assert box.read("figure-2.png").startswith(b"\x89PNG")


def test_a_table_past_the_limits_is_cut(box):
    row = "'<tr>' + '<td>x' * 50 + '<td colspan=99999>y'"
    code = f"from IPython.display import HTML\nHTML('<table><tr><td>' + 'a' * 999 + ({row}) * 99)"

    (table,) = box.run(python(code)).cell.tables

    assert (len(table.body), len(table.body[1]), len(table.body[0][0])) == (70, 40, 200)
    assert table.body[-1] == ("…",)


def test_a_kernel_that_dies_is_reported_and_its_files_are_kept(box):
    outcome = box.run(python("import os\nopen('kept', 'w').close()\nos._exit(4)"))

    assert (outcome.exit_code, outcome.notices) == (4, (kernel_sandbox.DIED,))
    assert (outcome.cell.keeps_state, box.paths) == (False, ["kept"])


@pytest.mark.slow
def test_a_cell_that_ignores_the_interrupt_costs_the_kernel(box):
    deaf = "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\ntime.sleep(60)"

    outcome = box.run(python(deaf), timeout=2)

    assert outcome.ending is Ending.TIMED_OUT
    assert (outcome.notices[-1], box.sandbox.usable) == (kernel_sandbox.DID_NOT_OBEY, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell",
    ["import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)", "import os; os.write(3, b'junk\\n')"],
    ids=["cannot-be-held", "talks-nonsense"],
)
def test_a_kernel_that_cannot_be_trusted_to_stand_still_is_killed(box, cell):
    assert not box.run(python(cell)).cell.keeps_state


@pytest.mark.slow
def test_a_kernel_that_is_killed_while_frozen_takes_the_sandbox_with_it(open_session, engine):
    session = open_session()
    sandbox = session.start()
    pid = session.output_of(python("import os\nos.getpid()"))

    session.containers(engine)[0].exec_run(["kill", "-KILL", pid])

    wait_until(lambda: not sandbox.usable)


@pytest.mark.slow
def test_the_self_test_notices_a_kernel_that_was_merely_stopped(sandbox_backend, monkeypatch):
    source_of = kernel_sandbox.bootstrap.source_of
    weakened = source_of("jupyter.freezer") + "\n_hold = lambda pid: True\n"
    monkeypatch.setattr(
        kernel_sandbox.bootstrap,
        "source_of",
        lambda name: weakened if name == "jupyter.freezer" else source_of(name),
    )

    def missing():
        probes = sandbox_backend.self_test(Profile(), sandbox_backend.image(Profile()).id)
        return [probe.wall for probe in probes if not probe.holds]

    # A thread that a busy machine kept waiting looks frozen too.
    assert (missing() or missing() or missing()) == ["frozen"]


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("platform", ["runsc"], indirect=True, scope="module")
def test_under_gvisor_no_variable_lasts_and_each_result_says_so(open_session):
    session = open_session()

    first, second = session.run(python("x = 6"), python("x * 7")), session.run(python("x"))

    assert (text(first), first.notices) == ("42\n", (kernel_sandbox.ONE_RUN,))
    assert (first.cell.keeps_state, "NameError" in text(second)) == (False, True)
