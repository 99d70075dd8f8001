"""A forked block behaves as `python script.py` does. Each program is run both ways."""

from contextlib import closing

import pytest

from sandbox.manifest import Manifest
from sandbox.profiles import Limits, Profile
from tests.sandbox.driver import Session, python, text
from tests.sandbox.gvisor import on_both_runtimes

pytestmark = on_both_runtimes

IS_FORKED = "import gc; print(gc.get_freeze_count() > 0)"
FINALIZER = "class Last:\n    def __del__(self): print('destroyed')\n"
NO_COLLECTOR = "import gc; gc.disable(); file = open('notes', 'w'); file.write('kept')\n"

# Each with its exit status, and something that it must print or write.
PROGRAMS = {
    "main": (
        """
        import __main__, os, sys
        print(__name__, __file__, __spec__, __package__, __cached__, type(__loader__).__name__)
        print(sorted(n for n in vars(__main__) if n[0] == "_"), sys._getframe().f_back)
        print(sys.argv, sys.orig_argv, sys.flags, os.getcwd(), os.umask(0), sys.stdin.read())
        """,
        *(0, "__main__ /workspace/block-1.py"),
    ),
    "process": (
        """
        import gc, os, signal
        print(os.listdir("/proc/self/fd"), os.getsid(0) == os.getpid(), os.getppid())
        print(gc.isenabled(), gc.get_threshold())
        print([signal.getsignal(number) for number in range(1, 32)])
        os.system("env | sort")
        """,
        *(0, "True 1\nTrue"),
    ),
    "exit-handlers": (
        "import atexit\nfor n in 1, 2: atexit.register(print, n)\natexit.register(int, 'x')",
        *(0, "2\n1\n"),
    ),
    "threads": (
        """
        import atexit, threading, time
        atexit.register(print, "handler")
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()
        threading.Thread(target=lambda: (threading.main_thread().join(), print("late"))).start()
        """,
        *(0, "late\nhandler\n"),
    ),
    "main-thread": (
        "import os, threading; print(threading.main_thread().native_id == os.getpid())",
        *(0, "True"),
    ),
    "unflushed-file": ("file = open('notes', 'w'); file.write('kept')", 0, "kept"),
    "unflushed-after-an-error": ("file = open('notes', 'w'); file.write('kept'); 1 / 0", 1, "kept"),
    "unflushed-after-exit": ("file = open('notes', 'w'); file.write('kept'); exit(4)", 4, "kept"),
    "unflushed-with-no-collector": (NO_COLLECTOR, 0, "kept"),
    "unflushed-with-no-collector-after-an-error": (NO_COLLECTOR + "1 / 0", 1, "kept"),
    "unflushed-with-no-collector-after-exit": (NO_COLLECTOR + "exit(4)", 4, "kept"),
    "unclosed-archive": (
        "import zipfile; z = zipfile.ZipFile('a', 'w'); z.writestr(zipfile.ZipInfo('n'), 'x')",
        *(0, "PK\x05\x06"),
    ),
    "unflushed-c-stream": ("import ctypes; ctypes.pythonapi.printf(b'from C')", 0, "from C"),
    "replaced-output": ("import sys; sys.stdout = open('log', 'w'); print('kept')", 0, "kept"),
    "log-file": ("import logging as l; l.basicConfig(filename='log'); l.error('kept')", 0, "kept"),
    "finalizer": (FINALIZER + "last = Last()", 0, "destroyed"),
    "weak-finalizer": ("import weakref; weakref.finalize(int, print, 'last')", 0, "last"),
    "suspended-generator": (
        "def rows():\n    try: yield\n    finally: print('closed')\nnext(held := rows())",
        *(0, "closed"),
    ),
    "multiprocessing": (
        """
        import multiprocessing
        def square(n):
            return n * n
        if __name__ == "__main__":
            with multiprocessing.Pool(2) as pool:
                print(pool.map(square, [2, 3]))
            multiprocessing.Process(target=print, args=["never joined"]).start()
        """,
        *(0, "[4, 9]\nnever joined"),
    ),
    "exit-status": ("raise SystemExit(259)", 3, ""),
    "exit-message": ("import sys; sys.exit('no data')", 1, "no data"),
    "exit-from-a-handler": ("import atexit, os; atexit.register(os._exit, 9)", 9, ""),
    "interrupt": ("import signal; signal.raise_signal(signal.SIGINT)", 130, "KeyboardInterrupt"),
    "fatal-signal": ("import signal; signal.raise_signal(signal.SIGTERM)", 143, ""),
    "traceback": (
        "def first(rows):\n    return rows[0]\ntry: first([])\nfinally: first({})",
        *(1, "line 3, in first\n    return rows[0]"),
    ),
    "syntax-error": ("print('never')\nif True print(1)", 1, "line 3"),
    "warnings": ("import warnings; warnings.warn('old', DeprecationWarning); 1 is 1", 0, "py:2:"),
    "recursion": ("def down(): down()\ndown()", 1, "RecursionError"),
}


@pytest.fixture(scope="module")
def unforked(sandbox_backend, platform):
    """Its limits leave no room for a fork server."""
    profile = Profile(runtime=platform.runtime, limits=Limits(processes=15))
    with closing(Session(sandbox_backend, profile, None)) as session:
        assert session.output_of(python(IS_FORKED)) == "False"
        yield session


def observe(session, first_line, code):
    session.manifest = Manifest()
    outcome = session.run(python(f"{first_line}\n{python(code).code}"))
    files = [session.read(path).decode(errors="replace") for path in session.paths]
    return outcome.exit_code, text(outcome), *files


@pytest.mark.slow
@pytest.mark.parametrize(("code", "status", "sign"), PROGRAMS.values(), ids=PROGRAMS)
def test_a_fork_does_what_a_fresh_interpreter_does(box, unforked, platform, code, status, sign):
    unforked.store = box.store

    expected = observe(unforked, "pass", code)

    assert expected[0] == status
    assert sign in "".join(expected[1:])
    assert observe(box, "pass", code) == expected
    # Under gVisor each run would load them anew.
    if platform.runtime != "runsc":
        assert observe(box, "import pandas, matplotlib.pyplot", code) == expected


@pytest.mark.parametrize(
    ("imports", "loaded"),
    [
        ("json", "False False"),
        ("pandas", "True False"),
        ("pandas, matplotlib.pyplot", "True True"),
    ],
)
def test_a_block_is_forked_with_the_libraries_that_it_imports(box, imports, loaded):
    block = python(f"""
        {IS_FORKED}
        import sys
        print(*(name in vars(sys)["modules"] for name in ("pandas", "matplotlib")))
        import {imports}
    """)

    assert box.output_of(block) == f"True\n{loaded}"


def test_each_fork_has_random_numbers_of_its_own(box):
    draw = python("""
        import random, tempfile, numpy, pandas
        print(random.random(), numpy.random.random(), numpy.random.default_rng().random())
        print(tempfile.mktemp(), pandas.Series(range(10**4)).sample(5).to_numpy().tobytes().hex())
    """)

    drawn = box.output_of(draw, draw).split() + box.output_of(draw).split()

    assert len(set(drawn)) == len(drawn) == 15


def test_a_setting_made_before_an_import_takes_effect(box):
    block = python("""
        import os
        os.environ["MPLBACKEND"] = "svg"
        import matplotlib
        print(matplotlib.get_backend())
    """)

    assert box.output_of(block) == "svg"


def test_no_change_to_the_interpreter_reaches_the_next_run(box):
    look = python("""
        import builtins, os, pandas, matplotlib.pyplot as plt
        print(hasattr(builtins, "mark"), pandas.options.display.max_rows, plt.get_fignums())
        print(plt.rcParams["font.size"], os.getcwd(), os.umask(0o022))
    """)
    change = python("""
        import builtins, os, pandas, matplotlib.pyplot as plt
        builtins.mark = pandas.options.display.max_rows = plt.rcParams["font.size"] = 3
        plt.figure(), os.chdir("/tmp"), os.umask(0)
    """)

    assert box.output_of(change, look) == box.output_of(look) == "False 60 []\n10.0 /workspace 18"


def test_no_change_to_standard_input_reaches_the_next_run(box):
    look = python("import os; print(os.get_blocking(0)); os.set_blocking(0, False)")

    assert box.output_of(look) == box.output_of(look) == "True"
