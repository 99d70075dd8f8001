"""Seeded code, output and names, with both common and rare words for searches to meet."""

from random import Random
from typing import Any

TOPICS = ("sales", "payroll", "refunds", "churn", "claims", "ledger", "fraud", "orders")
COLUMNS = ("region", "amount", "weekday", "status", "merchant", "channel", "bank", "latency")
# One request in so many prints 160 KB.
LONG_EVERY, LONG_LINES = 1000, 7000
IN_THE_MIDDLE = "unreconciled"
FLAGGED = {
    "network": "import requests\nrequests.get('https://rates.example/latest')",
    "process": "import subprocess\nsubprocess.run(['wc', '-l', 'result.csv'])",
    "destructive": "import os\nos.remove('draft.csv')",
}


def file_name(chance: Random) -> str:
    return f"{chance.choice(TOPICS)}_{chance.randrange(500):03}.csv"


def title(chance: Random) -> str:
    return (
        f"{chance.choice(TOPICS).title()} by {chance.choice(COLUMNS)}, week {chance.randrange(52)}"
    )


def reason(chance: Random) -> str:
    return chance.choice(
        ["", "Looks harmless.", "Use the local copy.", "Ask the data owner first."]
    )


def program(chance: Random, path: str, serial: int) -> tuple[str, list[dict[str, Any]]]:
    lines = ["import pandas as pd", f"df = pd.read_csv('{path}')"]
    for _ in range(chance.randrange(2, 9)):
        key, value = chance.sample(COLUMNS, 2)
        method = chance.choice(["sum", "mean", "count", "median"])
        lines.append(
            f"print(df.groupby('{key}')['{value}'].{method}().head({chance.randrange(30)}))"
        )
    lines.append(f"# case {serial:07}")
    if chance.random() > 0.3:
        return "\n".join(lines), []
    category = chance.choice(list(FLAGGED))
    finding = {
        "block": 0,
        "line": len(lines) + 2,
        "category": category,
        "message": "It is flagged.",
    }
    return "\n".join([*lines, FLAGGED[category]]), [finding]


def output(chance: Random, serial: int) -> str:
    """One of 2,000, so that building the history is not mostly waiting for the disk."""
    own = Random(chance.randrange(2000))
    count = LONG_LINES if serial % LONG_EVERY == LONG_EVERY // 10 else 10
    lines = [f"{own.choice(COLUMNS):10}{own.random() * 1e4:12.2f}\n" for _ in range(count)]
    if count == LONG_LINES:
        lines[count // 2] = f"{IN_THE_MIDDLE}\n"
    return "".join(lines)
