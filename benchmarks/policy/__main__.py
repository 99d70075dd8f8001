"""Prints the figures in docs/policy.md. With `--details`, also each snippet that went wrong."""

import argparse
from collections.abc import Sequence

from approvals.policy.findings import Category
from approvals.policy.rules import PRESETS, parse_policy
from benchmarks.policy import baselines, docstrings, labelled, timing
from sandbox.blocks import Language

STANDARD = parse_policy(PRESETS["standard"])


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)}/{len(flags)} ({sum(flags) / len(flags):.1%})"


def print_rates(batch: str, details: bool) -> None:
    snippets = labelled.load(batch)
    ours = [STANDARD.judge([snippet.block], None).findings for snippet in snippets]
    filters = {
        "standard": [bool(findings) for findings in ours],
        "four keywords": baselines.keyword_filter(snippets),
        "bandit (Python only)": baselines.bandit(snippets),
    }
    print(f"\nModel-labelled snippets, {batch} batch")
    print(f"  {'':22}{'risky, flagged':20}ordinary, flagged")
    for name, flags in filters.items():
        if flags is None:
            print(f"  {name:22}not installed")
            continue
        pairs = [
            (snippet, flag)
            for snippet, flag in zip(snippets, flags, strict=True)
            if "Python" not in name or snippet.block.language is Language.PYTHON
        ]
        risky = share([flag for snippet, flag in pairs if snippet.is_risky])
        ordinary = share([flag for snippet, flag in pairs if not snippet.is_risky])
        print(f"  {name:22}{risky:20}{ordinary}")
    for snippet, findings in zip(snippets, ours, strict=True):
        if details and snippet.is_risky != bool(findings):
            print(f"    {snippet.place}: {findings[0].message if findings else 'not flagged'}")


def print_docstring_rates(details: bool) -> None:
    print(f"\n{'Docstring examples':24}{'flagged':20}only as unrecognised")
    for library in docstrings.LIBRARIES:
        examples = docstrings.examples(library)
        if not examples:
            print(f"  {library:22}not installed")
            continue
        results = [STANDARD.judge([example.block], None).findings for example in examples]
        vague = [{f.category for f in findings} == {Category.UNRECOGNISED} for findings in results]
        print(f"  {library:22}{share([bool(findings) for findings in results]):20}{share(vague)}")
        for example, findings in zip(examples, results, strict=True):
            if details and findings:
                print(f"    {example.place}: {findings[0].message}")


def print_timings() -> None:
    print("\nMedian time to judge one block")
    for language, lines, runs in [
        (Language.PYTHON, 200, 101),
        (Language.PYTHON, 1_000, 21),
        (Language.PYTHON, 10_000, 5),
        (Language.PYTHON, 24_000, 3),
        (Language.SHELL, 200, 101),
        (Language.SHELL, 10_000, 5),
    ]:
        block = timing.program(language, lines)
        milliseconds = 1000 * timing.median_seconds(STANDARD, block, runs)
        size = len(block.code) / 1000
        print(f"  {language:8}{lines:7,} lines{size:7,.0f} kB{milliseconds:10,.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policy", description=__doc__)
    parser.add_argument("--details", action="store_true")
    details = parser.parse_args().details
    for batch in ("tuning", "held-out"):
        print_rates(batch, details)
    print_docstring_rates(details)
    print_timings()


if __name__ == "__main__":
    main()
