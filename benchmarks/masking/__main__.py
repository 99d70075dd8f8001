"""Prints the figures of masking. With `--details`, also each output that went wrong."""

import argparse
from collections.abc import Iterable
from functools import partial
from random import Random

from approvals.policy.sensitive.kinds import Kind
from approvals.policy.sensitive.scan import Scan
from benchmarks.masking import made_up, ordinary, recall, timing

MB = 1_000_000


def print_recall(seed: int, details: bool) -> None:
    found, total = recall.count(recall.samples(seed, each=60), details)
    print(f"\n{'Values masked':16}" + "".join(f"{form:>10}" for form in recall.FORMS) + "  all")
    for kind in Kind:
        cells = [(found[kind, form], total[kind, form]) for form in recall.FORMS]
        masked, shown = map(sum, zip(*cells, strict=True))
        shares = "".join(f"{part / whole:10.2%}" for part, whole in cells)
        print(f"  {kind:14}{shares}  {masked:,}/{shown:,} ({masked / shown:.2%})")


def print_changed(name: str, outputs: Iterable[str], details: bool) -> None:
    changed = total = 0
    for output in outputs:
        hits = Scan(output).hits()
        changed, total = changed + bool(hits), total + 1
        for hit in hits[:1] if details else ():
            print(f"    {hit.kind} {hit.value}: {output[max(0, hit.start - 80) : hit.end + 30]!r}")
    print(f"  {name:34}" + (f"{changed}/{total:,} ({changed / total:.2%})" if total else "absent"))


def print_precision(seed: int, details: bool) -> None:
    print("\nOrdinary outputs changed")
    for library in ("pandas", "numpy"):
        print_changed(f"{library} docstrings", ordinary.docstring_outputs(library), details)
    print_changed("numeric tables", ordinary.numeric_tables(seed, 4000, headers=True), details)
    print_changed(
        "the same, no header", ordinary.numeric_tables(seed, 2000, headers=False), details
    )
    print_changed("NumPy arrays", ordinary.arrays(seed, 2000), details)


def print_timings() -> None:
    random = Random(0)
    cards = [made_up.card(random) for _ in range(5)]
    print("\nCPU time, median")
    for name, text in {
        "a title": "short title",
        "a file's name": "sales_report_2026-03.csv",
        "df.head() of numbers": ordinary.numeric_frame(random, 5, 5).to_string(),
        "df.head() with cards": recall.printed_frame("card", cards, random).to_string(),
    }.items():
        print(f"  {name:34}{1e6 * timing.cpu_seconds(partial(timing.whole, text), 201):8.0f} µs")
    print(f"\n{'':36}{'1 MB':>10}{'10 MB':>10}{'its two ends':>14}")
    for name, make in (timing.ORDINARY | timing.DENSE).items():
        small, large = make(MB), make(10 * MB)
        runs = 3 if name in timing.ORDINARY else 1
        works = [(timing.whole, small), (timing.whole, large), (timing.two_ends, large)]
        first, second, ends = (timing.cpu_seconds(partial(*work), runs) for work in works)
        print(f"  {name:34}{first:8.2f} s{second:8.2f} s{ends:12.2f} s")


def print_growth() -> None:
    """Four times the text should take four times as long. Sixteen would be quadratic."""
    print(f"\n{'One piece, repeated':36}{'250 kB':>10}{'1 MB':>10}{'two ends of 10 MB':>20}")
    cases = [(name, make, None) for name, make in timing.HOSTILE.items()]
    cases.append(("'a', own pattern a*b|a", timing.HOSTILE["'a'"], {"own": "a*b|a"}))
    # Too many states for RE2's fast engine.
    noise = "".join(Random(0).choices("ab", k=50_000))
    cases.append(
        ("'ab', own pattern a[ab]{200}c|a", timing.repeated(noise), {"own": "a[ab]{200}c|a"})
    )
    for name, make, patterns in cases:
        works = [(timing.whole, MB // 4), (timing.whole, MB), (timing.two_ends, 10 * MB)]
        small, large, ends = (timing.cpu_seconds(partial(f, make(n), patterns)) for f, n in works)
        verdict = "  NOT LINEAR" if large > 8 * small + 0.05 else ""
        print(f"  {name:34}{small:8.2f} s{large:8.2f} s{ends:18.2f} s{verdict}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.masking", description=__doc__)
    parser.add_argument("--details", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["recall", "precision", "timings", "growth"])
    options = parser.parse_args()
    for name, part in {
        "recall": partial(print_recall, options.seed, options.details),
        "precision": partial(print_precision, options.seed, options.details),
        "timings": print_timings,
        "growth": print_growth,
    }.items():
        if options.only in (None, name):
            part()


if __name__ == "__main__":
    main()
