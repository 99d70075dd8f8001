"""Prints the figures of the policy. With `--details`, also each snippet that went wrong."""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path

from approvals.policy.findings import Category
from approvals.policy.rules import PRESETS, parse_policy
from benchmarks.policy import baselines, docstrings, labelled, notebooks, timing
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
    placed = [s.is_explained_by(f) for s, f in zip(snippets, ours, strict=True) if s.line]
    print(f"  Flagged with the labelled category, at the labelled line: {share(placed)}")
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


def print_notebook_rates(folder: Path, details: bool) -> None:
    flagged: list[bool] = []
    vague: list[bool] = []
    print(f"\n{'Notebooks':24}{'flagged':20}only as unrecognised")
    for notebook in notebooks.load(folder):
        findings = STANDARD.judge([notebook.block], None).findings
        cells = notebook.cells_with(findings)
        named = notebook.cells_with(f for f in findings if f.category is not Category.UNRECOGNISED)
        flagged += [index in cells for index in range(len(notebook.cells))]
        vague += [index in cells - named for index in range(len(notebook.cells))]
        for finding in findings if details else ():
            print(f"    {notebook.path.name}: {finding.message}")
    print(f"  {'code cells':22}{share(flagged):20}{share(vague)}" if flagged else "  none found")


def print_timings() -> None:
    print(f"\n{'CPU time to judge one block':33}{'best':>13}{'median':>13}")
    for language, lines, runs in [
        (Language.PYTHON, 200, 101),
        (Language.PYTHON, 1_000, 21),
        (Language.PYTHON, 10_000, 5),
        (Language.PYTHON, 24_000, 3),
        (Language.SHELL, 200, 101),
        (Language.SHELL, 10_000, 5),
    ]:
        block = timing.program(language, lines)
        seconds = timing.cpu_seconds(STANDARD, block, runs)
        times = "".join(f"{1000 * pick(seconds):10,.1f} ms" for pick in (min, statistics.median))
        size = len(block.code) / 1000
        print(f"  {language:8}{lines:7,} lines{size:7,.0f} kB{times}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policy", description=__doc__)
    parser.add_argument("--details", action="store_true")
    parser.add_argument("--notebooks", type=Path, metavar="FOLDER", help="also judge these")
    parser.add_argument("--only", choices=["snippets", "timings"])
    options = parser.parse_args()
    if options.only != "timings":
        for batch in ("tuning", "held-out"):
            print_rates(batch, options.details)
    if not options.only:
        print_docstring_rates(options.details)
    if options.notebooks:
        print_notebook_rates(options.notebooks, options.details)
    if options.only != "snippets":
        print_timings()


if __name__ == "__main__":
    main()
