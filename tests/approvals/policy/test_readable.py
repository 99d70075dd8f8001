"""What is left of output once a terminal's controls are followed and repeats are counted."""

import io
import logging
import warnings

import pytest
from rich.console import Console
from rich.progress import Progress

from approvals.policy.sensitive import terminal
from approvals.policy.sensitive.readable import readable


def read(printed):
    return readable(printed.encode()).output.decode()


def bar(done, name="rows"):
    """As tqdm draws it."""
    rate = f"00:00, {done * 7.5:.2f}" if done else "?, ?"
    return f"{name}: {done * 50:3}%|{'█' * 5 * done:10}| {done}/2 [00:00<{rate}it/s]"


def keras_step(done):
    line = f"\x1b[1m{done}/2\x1b[0m \x1b[32m{'━' * done}\x1b[0m 1s - loss: 0.{9 - done}"
    return "\b" * 22 * (done > 1) + f"\r{line}"


WIPE, UP = f"\r{' ' * 60}\r", "\x1b[A"
INNER = "".join(f"\n\r{bar(n, 'inner')}{UP}" for n in range(3)) + f"\n\r{' ' * 60}{UP}"


@pytest.mark.parametrize(
    ("printed", "left"),
    [
        (f"\r{bar(0)}\r{bar(1)}\r{bar(2)}\nend\n", f"{bar(2)}\nend\n"),
        (
            "\r1k rows [00:01, 1k rows/s]sum 3\n\r2k rows [00:02, 1k rows/s]",
            "sum 3\n2k rows [00:02, 1k rows/s]",
        ),
        (f"\r{bar(0)}\r{bar(1)}{WIPE}end\n", "end\n"),
        (f"\r{bar(0)}{WIPE}note\n\r{bar(2)}\n", f"note\n{bar(2)}\n"),
        (f"\r{bar(0)}{INNER}\r{bar(1)}{INNER}\r{bar(2)}\nend\n", f"{bar(2)}\nend\n"),
        (f"Epoch 1/1\n{keras_step(1)}{keras_step(2)}\n", "Epoch 1/1\n2/2 ━━ 1s - loss: 0.7\n"),
        ("\x1b[?25l  0.0/1.3 MB\r\x1b[2K  1.3/1.3 MB\n\x1b[?25hSaved\n", "  1.3/1.3 MB\nSaved\n"),
        ("\r8\r9\r10\n", "10\n"),
        ("\rat north.csv\rat east.csv\n", "at east.csv\n"),
        ("\rsouth.csv\reast.csv \n", "east.csv\n"),
        ("file 1 of 3\rfile 2 of 3\rfile 3 of 3\rtotal 7\n", "file 3 of 3\ntotal 7\n"),
        ("[#  ] 33%\r[## ] 67%\r[###] 100%\r\n", "[###] 100%\n"),
        ("a 1/2\ra 2/2\rb 1/2\rb 2/2\r", "a 2/2\nb 2/2\n"),
        ("Epoch 1, loss 0.9\rEpoch 2, loss 0.4\r\n", "Epoch 2, loss 0.4\n"),
        ("00\r[#    ] 1/5\r[##   ] 2/5\r[#####] 5/5\n", "00\n[#####] 5/5\n"),
        ("Sales: \rreading 1/2\rreading 2/2\n", "Sales: \nreading 2/2\n"),
        ("Loading...\rReady\n", "Ready\n"),
        ("done:  9%\b\b\b10%\b\b\b99%\n", "done: 99%\n"),
        ("wait |\b/\b-\b\\\bok\n", "wait ok\n"),
        ("a: 1\nb: 1\n\x1b[2Fa: 2\nb: 2\n", "a: 2\nb: 2\n"),
        ("long old text\x1b[1Gnew\x1b[K\n", "new\n"),
    ],
)
def test_a_progress_bar_leaves_its_last_state(printed, left):
    assert read(printed) == left


def test_what_a_loop_prints_between_redraws_stays():
    outer = f"\r{bar(2)}sum 3\n\r{bar(1)} sum 4 \r{bar(2)}\n"
    inner = f"\r{bar(0)}\n\r{bar(0, 'inner')}{UP}sum 3\nsum 4\n{INNER}\r{bar(2)}\n"

    assert read(outer) == f"sum 3\nsum 4 \n{bar(2)}\n"
    assert read(inner) == f"sum 3\nsum 4\n{bar(2)}\n"


def test_richs_bars_leave_their_last_state_below_what_was_logged():
    console = Console(file=io.StringIO(), force_terminal=True, width=40, _environ={})
    with Progress("{task.description} {task.completed}", console=console, auto_refresh=False) as p:
        tasks = [p.add_task(name, total=3) for name in "ab"]
        for step in range(3):
            for task in tasks:
                p.update(task, advance=1, refresh=True)
            console.print(f"[red]step[/red] [link=https://example.com]{step}[/link]")

    assert read(console.file.getvalue()) == "step 0\nstep 1\nstep 2\na 3\nb 3\n"


@pytest.mark.parametrize("end", ["\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "lines",
    [
        ["id,total", "1,10", "2,20", "2,20"],
        ["1", "2", "3"],
        ["row 1", "row 2", "", "row 3"],
        ["share", "10%", "20%", "30%"],
        ["2023 10%", "2024 20%"],
        ["01/02/2024 rent", "02/02/2024 rent"],
        ["1/5,good", "2/5,good"],
        ["train,1", "train,2"],
        ["Step 1: mix", "Step 2: bake"],
    ],
    ids=str,
)
def test_a_file_keeps_every_line_whatever_ends_them(lines, end):
    assert read(end.join(lines) + end) == "\n".join(lines) + "\n"


@pytest.mark.parametrize("rows", ["name\rAsha\rTom\r", "1,2\r3,4\r"])
def test_a_file_that_starts_with_an_empty_line_is_no_bar(rows):
    assert read(f"\r{rows}") == rows.replace("\r", "\n")


def test_a_file_with_returns_is_whole_between_bars_and_in_colour():
    table = "id\r\x1b[01;31m\x1b[K1\x1b[m\x1b[K\r2\r"

    assert read(f"\r{bar(1)}\n{table}\r{bar(0)}\r{bar(2)}\n") == f"{bar(1)}\nid\n1\n2\n\n{bar(2)}\n"
    assert read("id\r\n1\r\n".encode("utf-16-le").decode() * 3) == "id\n1\n" * 3


@pytest.mark.parametrize(
    ("printed", "left"),
    [
        ("\x1b[1;38;5;196mred\x1b[0m \x1b[38:2:1:2:3mtoo\x1b(B\x1b[m", "red too"),
        ("\x1b]0;a title\ashown\a", "shown"),
        ("before\n\x1b[2J\x1b[H\x1bcafter", "before\nafter"),
        ("\x1b]0;never ended\nnext", "]0;never ended\nnext"),
        ("cut off\x1b[3", "cut off"),
        ("\x1b\x1b[0m[31m\tx", "\tx"),
        ("N\bNA\bA", "NA"),
    ],
)
def test_colours_and_other_sequences_go(printed, left):
    assert read(printed) == left


def python_warning(message, line=3):
    return warnings.formatwarning(message, FutureWarning, "/job/a.py", line, "fit(rows)")


def logged(pattern, millisecond=0):
    record = logging.LogRecord("etl", logging.WARNING, "a.py", 1, "no price", (), None)
    record.created, record.msecs = 0, millisecond
    return logging.Formatter(pattern).format(record) + "\n"


@pytest.mark.parametrize(
    "warning",
    [
        python_warning("It will change."),
        python_warning("\nIt is a copy.\n\nSee:\n    the manual"),
        python_warning("It is a copy.").replace("FutureWarning", "ChainedAssignmentError"),
        "<string>:1: RuntimeWarning: overflow\n",
        logged(logging.BASIC_FORMAT),
        logged("%(asctime)s - %(name)s - %(levelname)s - %(message)s"),
        logged("%(asctime)s %(levelname)s %(message)s"),
        logged("[%(levelname)s] %(message)s"),
        "[LightGBM] [Warning] No further splits\n",
        "findfont: Font family 'Arial' not found.\n",
        "sort: warning: odd locale\n",
    ],
)
def test_a_repeated_warning_appears_once_with_its_count(warning):
    printed = f"{warning}  row\n" * 1200

    assert read(printed) == f"{warning}[This warning was printed 1,200 times.]\n" + "  row\n" * 1200


@pytest.mark.parametrize(
    ("warning", "times"),
    [(python_warning("5"), 2), (logged(logging.BASIC_FORMAT), 2), ("Warning: 3 rows\n", 10)],
)
def test_only_pythons_own_formats_need_no_flood_to_be_a_repeat(warning, times):
    assert read(warning * times) == f"{warning}[This warning was printed {times} times.]\n"


def test_a_flood_of_one_warning_is_a_repeat_though_its_time_moves_on():
    lines = [logged("%(asctime)s %(levelname)s %(message)s", n) for n in range(50)]

    assert read("".join(lines)) == f"{lines[0]}[This warning was printed 50 times.]\n"


@pytest.mark.parametrize(
    "printed",
    [
        "0\n" * 50,
        "WARNING\n" * 50,
        "WARNING    12\n" * 2,
        "2024-03-01 10:00:00,WARNING,disk full\n" * 50,
        "7  WARNING: disk full\n" * 2,
        "Learning: 0.1\n" * 2,
        "a.log\nINFO: 10\nWARNING: 3\n" * 50,
        "- rule\nwarning: true\n" * 50,
        "WARNING:root:-1,200.5\n" * 50,
        "[WARN] 'No'\n" * 50,
        "2024-03-01 10:00:00 - etl - WARNING - 12%\n" * 50,
        "".join(f"== {n}.csv\nWarning: no id column\n" for n in range(9)),
        "".join(f"2024-03-01 10:{n:02}:00 WARNING disk full\n" for n in range(50)),
        "".join(f"2024-03-01 10:00:{n:02} WARNING disk full\n" for n in range(3)),
        "WARNING:root:bad rows:\n1\nWARNING:root:bad rows:\n2\n",
        python_warning("a") + python_warning("b") + python_warning("a", line=4),
    ],
    ids=lambda text: text[:30],
)
def test_ordinary_repeats_and_different_warnings_stay(printed):
    assert readable(printed.encode()) == (printed.encode(), False)


def test_only_a_loss_of_text_counts_as_abridged():
    printed = [b"\x1b[1ma\x1b[0m\r\n", b"a\rb\r", b"\r1\r2", b"WARNING:root:a\n" * 2, b"\x1b]0;a\a"]

    assert [readable(each).is_abridged for each in printed] == [False, False, True, True, True]


def test_past_the_limit_on_redraws_no_text_is_lost(monkeypatch):
    monkeypatch.setattr(terminal, "STEPS", 2)

    assert read("\r1\r2\r3\r4\x1b[2K\r5\b\nend") == "3\n4\n5\nend"


def test_moves_cannot_make_a_little_text_large():
    printed = "x\x1b[9999Cy\x1b[9999B\x1b[9999G" * 1000

    assert len(read(printed)) < len(printed)
