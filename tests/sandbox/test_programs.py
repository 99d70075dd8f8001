"""Ordinary programs, of the kinds that have broken other executors."""

import pytest

from sandbox.jobs import Ending
from tests.sandbox.driver import python, shell, text, told
from tests.sandbox.gvisor import on_both_runtimes

pytestmark = on_both_runtimes

PROGRAMS = {
    "non-ascii": (python("größe = '大 🙂'; print(größe)"), "大 🙂"),
    "non-ascii-shell": (shell("word=привет; echo ${#word} $word"), "6 привет"),
    "silence": (python("pass"), ""),
    "main-guard": (python("if __name__ == '__main__': print('main')"), "main"),
    "event-loop": (python("import asyncio; print(asyncio.run(asyncio.sleep(0, 'ran')))"), "ran"),
    "early-exit": (python("import sys; print('bye'); sys.exit(); print('no')"), "bye"),
    "exit-handlers": (python("import atexit; atexit.register(print, 'last')"), "last"),
    "bashisms": (shell("declare -A n=([a]=1); [[ ${n[a]} -eq 1 ]] && echo x{1,2}"), "x1 x2"),
    "forty-at-once": (shell("for _ in {1..40}; do sleep 60 & done; jobs | wc -l"), "40"),
    "closed-pipe": (shell("yes | head -1"), "y"),
    "shell-tools": (shell("echo a,b | awk -F, '{print $2}' | sed s/b/c/ | gzip | zcat"), "c"),
    "user-name": (python("import getpass; print(getpass.getuser())"), "sandbox"),
    "file-owner": (shell("touch mine; test -O mine -a $UID -ne 0 && echo ordinary"), "ordinary"),
    "time-zone": (
        python("import zoneinfo; print(zoneinfo.ZoneInfo('Asia/Kolkata'))"),
        "Asia/Kolkata",
    ),
    "a-megabyte-of-code": (python(f"words = '{'x' * 1_000_000}'\nprint(len(words))"), "1000000"),
    "modest-output": (python("print(*range(2000))"), " ".join(map(str, range(2000)))),
    "data-beside-the-script": (
        python("import os; print(os.path.dirname(__file__) == os.getcwd(), os.listdir())"),
        "True []",
    ),
    "streams-in-order": (
        python("import sys\nfor n in range(4): print(n, file=(sys.stdout, sys.stderr)[n % 2])"),
        "0\n1\n2\n3",
    ),
    "streams-in-order-from-a-shell": (
        shell("python -c 'import sys; print(1); print(2, file=sys.stderr); print(3)'"),
        "1\n2\n3",
    ),
    "spreadsheets-and-temporary-files": (
        python("""
            import tempfile, pandas
            with tempfile.NamedTemporaryFile(suffix=".xlsx") as book:
                pandas.DataFrame({"n": [2, 9]}).to_excel(book.name)
                print(pandas.read_excel(book.name).n.sum())
        """),
        "11",
    ),
    "numpy-on-threads": (
        python("""
            import concurrent.futures, numpy, threadpoolctl
            with concurrent.futures.ThreadPoolExecutor(8) as pool:
                print(sum(pool.map(lambda n: (numpy.eye(n) @ numpy.eye(n)).sum(), [300] * 8)))
            print(threadpoolctl.threadpool_info()[0]["num_threads"])
        """),
        "2400.0\n1",
    ),
    "matplotlib-settings": (
        python("import os, matplotlib; print(os.access(matplotlib.get_cachedir(), os.W_OK))"),
        "True",
    ),
    "installing-what-is-there": (
        shell(
            "pip install -q Pandas 'scikit_learn>=1' >/tmp/.o && python -m pip list | grep -c numpy"
        ),
        "1",
    ),
}


@pytest.mark.parametrize(("block", "expected"), PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_prints_what_it_would_anywhere(box, block, expected):
    outcome = box.run(block)

    assert (text(outcome).strip(), outcome.exit_code, outcome.notices) == (expected, 0, ())


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_works(box, method):
    program = python(f"""
        import multiprocessing
        def square(n):
            return n * n
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(pool.map(square, [2, 3]))
    """)

    assert box.output_of(program) == "[4, 9]"


def test_output_is_bytes_in_any_encoding(box):
    outcome = box.run(python("import os; os.write(1, bytes(range(256)))"))

    assert outcome.output == bytes(range(256))


def test_asking_for_input_fails_at_once(box):
    outcome = box.run(python("input('Name? ')"))

    assert (outcome.ending, outcome.exit_code) == (Ending.FINISHED, 1)
    assert "EOFError" in text(outcome)


def test_blocks_run_in_order_and_stop_at_the_first_failure(box):
    outcome = box.run(python("print('one')"), shell("echo two; exit 5"), python("print('three')"))

    assert (text(outcome), outcome.exit_code) == ("one\ntwo\n", 5)


def test_a_server_from_one_block_is_there_for_the_next(box):
    assert (
        box.output_of(shell("sleep 60 & echo $! > pid"), shell("kill $(<pid) && echo hit")) == "hit"
    )


def test_the_timeout_covers_all_the_blocks_together(box):
    outcome = box.run(*[shell("sleep 0.4")] * 5, timeout=1)

    assert outcome.ending is Ending.TIMED_OUT


def test_a_kill_is_not_mistaken_for_a_limit(box):
    outcome = box.run(shell("kill -KILL $$"))

    assert (outcome.ending, outcome.exit_code, outcome.notices) == (Ending.FINISHED, 137, ())


def test_a_traceback_has_the_reviewers_lines_and_no_others(box):
    outcome = box.run(shell("true"), python("def first(rows):\n    return rows[0]\n\nfirst([])"))

    assert [line.strip() for line in text(outcome).splitlines() if "File" in line] == [
        'File "/mayrun/block-2.py", line 4, in <module>',
        'File "/mayrun/block-2.py", line 2, in first',
    ]
    assert "return rows[0]" in text(outcome)


@pytest.mark.parametrize("block", [python("import polars"), shell("pip install polars")])
def test_a_missing_package_says_what_there_is(box, block):
    outcome = box.run(block)

    said = text(outcome) + told(outcome)
    assert outcome.exit_code == 1
    assert "is off" in said
    assert all(name in said for name in ("scikit-learn", "scipy", "seaborn"))
