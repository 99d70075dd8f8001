"""Texts of any size, ordinary and hostile, and the CPU time that a scan of them takes."""

import json
import time
from collections.abc import Callable, Mapping
from pydoc_data.topics import topics
from random import Random

from approvals.policy.sensitive.scan import Scan
from benchmarks.masking.made_up import NAMES, card

# As much of each end as a model is given.
END = 10_000

_Line = Callable[[Random], str]


def _lines(header: str, line: _Line) -> Callable[[int], str]:
    def text(size: int) -> str:
        random = Random(0)
        body = "".join(line(random) + "\n" for _ in range(4000))
        return header + repeated(body)(size - len(header))

    return text


def repeated(piece: str) -> Callable[[int], str]:
    return lambda size: (piece * (size // len(piece) + 1))[:size]


def _payment(random: Random) -> list[str]:
    phone = str(random.randrange(6 * 10**9, 10**10))
    return [random.choice(NAMES), card(random), phone, f"u{random.getrandbits(24)}@example.com"]


_FIELDS = ["name", "card", "phone", "email"]
ORDINARY = {
    "floats": _lines("", lambda r: "  ".join(f"{r.gauss(0, 100):11.6f}" for _ in range(8))),
    "table of ids, times, hashes": _lines(
        "order_id,ts,sha1,score\n",
        lambda r: (
            f"{r.randrange(10**15, 10**16)},{r.randrange(16 * 10**11, 18 * 10**11)},"
            f"{r.randbytes(20).hex()},{r.random()}"
        ),
    ),
    "log": _lines(
        "",
        lambda r: (
            f"2026-03-01 10:{r.randrange(60):02}:07,{r.randrange(999):03} INFO GET /orders/"
            f"{r.getrandbits(30)} status=200 bytes={r.getrandbits(16)} "
            f"from 10.0.{r.randrange(256)}.7"
        ),
    ),
    "prose": repeated("\n".join(topics.values())),
}
DENSE = {
    "CSV of cards, phones, mail": _lines(",".join(_FIELDS) + "\n", lambda r: ",".join(_payment(r))),
    "JSON of the same": _lines(
        "", lambda r: json.dumps(dict(zip(_FIELDS, _payment(r), strict=True)))
    ),
}
HOSTILE = {
    repr(piece): repeated(piece)
    for piece in [
        *("4", "@", " ", "\n", "a", "a@", "a@b.co ", "4111 ", "+1 ", "4111111111111111,"),
        *("password=", 'password="', "ssn ", "ssn\n", "ssn,a\n", '"ssn":[', "phone: 1234567 "),
        *("sk-", "eyJ", "://a:", "GB82 ", "\x1b[0m4", "-----BEGIN PRIVATE" + " KEY-----"),
        *("pwd,", "pwd=(", "pwd=a1b;", "cc a\n1 2\n", "cc=[1,2,", "cvv 123 ", "999 999 9999,"),
    ]
} | {
    "a table of 1,000 labelled columns": _lines("cc," * 999 + "cc\n", lambda _: "123," * 999 + "1")
}


def whole(text: str, patterns: Mapping[str, str] | None = None) -> None:
    Scan(text, patterns).hits()


def two_ends(text: str, patterns: Mapping[str, str] | None = None) -> None:
    scan = Scan(text, patterns)
    scan.hits(0, END)
    scan.hits(len(text) - END)


def cpu_seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return sorted(times)[runs // 2]
