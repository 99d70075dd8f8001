"""Outputs that hold no sensitive value, or should hold none."""

import ast
import doctest
import uuid
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd


def docstring_outputs(library: str) -> list[str]:
    """What each example in the library's docstrings prints. Empty if it is not installed."""
    spec = find_spec(library)
    if spec is None or spec.origin is None:
        return []
    root = Path(spec.origin).parent
    outputs = [
        output
        for path in sorted(root.rglob("*.py"))
        if "tests" not in path.relative_to(root).parts
        for output in _outputs_in(path.read_text(encoding="utf-8"))
    ]
    return list(dict.fromkeys(outputs))


def _outputs_in(source: str) -> Iterator[str]:
    if ">>> " not in source:
        return
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and ">>> " in node.value:
            try:
                examples = doctest.DocTestParser().get_examples(node.value)
            except ValueError:
                continue  # a template
            yield from (example.want for example in examples if example.want)


_COLUMNS = {
    "order_id": lambda random: random.randrange(10**15, 10**16),
    "transactionId": lambda random: random.randrange(4 * 10**15, 5 * 10**15),
    "user_id": lambda random: random.randrange(10**9, 10**10),
    "tracking_no": lambda random: random.randrange(10**11, 10**12),
    "row_hash": lambda random: random.getrandbits(63),
    "timestamp": lambda random: random.randrange(16 * 10**8, 18 * 10**8),
    "ts_ms": lambda random: random.randrange(16 * 10**11, 18 * 10**11),
    "event_ns": lambda random: random.randrange(16 * 10**17, 18 * 10**17),
    "created": lambda random: str(pd.Timestamp(random.randrange(16 * 10**17, 18 * 10**17))),
    "sha256": lambda random: random.randbytes(32).hex(),
    "uuid": lambda random: str(uuid.UUID(int=random.getrandbits(128))),
    "score": lambda random: random.gauss(0, 1),
    "revenue": lambda random: random.uniform(0, 10**10),
    "year": lambda random: random.randint(1990, 2030),
    "units": lambda random: random.randint(1000, 9999),
    "zip": lambda random: random.randint(10000, 99999),
}
_PRINTERS = [
    repr,
    pd.DataFrame.to_string,
    pd.DataFrame.to_csv,
    lambda frame: frame.to_string(index=False),
    lambda frame: frame.to_csv(index=False, sep="\t"),
    lambda frame: frame.to_json(orient="records"),
    lambda frame: frame.to_json(),
    lambda frame: repr(frame.to_dict("list")),
    lambda frame: repr(frame.describe()),
    lambda frame: repr(frame.iloc[:, 0]),
    lambda frame: repr(frame.iloc[0]),
]
_BARE_PRINTERS = [
    lambda frame: frame.to_csv(index=False, header=False),
    lambda frame: frame.to_string(header=False),
    lambda frame: repr(frame.iloc[:, 0].tolist()),
    lambda frame: str(frame.to_numpy()),
]


def numeric_frame(random: Random, rows: int, columns: int) -> pd.DataFrame:
    names = random.sample(sorted(_COLUMNS), columns)
    return pd.DataFrame({name: [_COLUMNS[name](random) for _ in range(rows)] for name in names})


def numeric_tables(seed: int, count: int, headers: bool) -> Iterator[str]:
    random = Random(seed)
    for _ in range(count):
        rows = random.choice([1, 3, 5, 5, 10, 30, 100] if headers else [5, 5, 10, 30, 100])
        frame = numeric_frame(random, rows, random.randint(2, 6))
        yield random.choice(_PRINTERS if headers else _BARE_PRINTERS)(frame)


def arrays(seed: int, count: int) -> Iterator[str]:
    random = np.random.default_rng(seed)
    for _ in range(count):
        shape = random.integers(1, 9, size=random.integers(1, 3))
        digits = int(random.choice([2, 3, 4, 4, 5, 9]))
        array = random.integers(10 ** (digits - 1), 10**digits, size=shape)
        yield str(array if random.random() < 0.7 else array * random.normal(size=shape))
