"""Prints made-up values as programs do, and counts those of which nothing is left to read."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

import pandas as pd

from approvals.policy.sensitive.scan import Scan
from benchmarks.masking.made_up import NAMES, SORTS, Sort, spaced

_SENTENCES = [
    "{name}'s {label} is {value}.",
    "Updated {label}: {value} (was empty)",
    "The {label} for {name} is {value}, as of March.",
    "2026-03-01 10:00:00 INFO saved {label}={value} in 12 ms",
]
_UNLABELLED = ["{name} gave us {value} on Monday.", "KeyError: '{value}'", "{value}"]


def _frame(frame: pd.DataFrame, label: str, random: Random) -> str:
    options = [
        lambda: repr(frame),
        lambda: frame.to_string(),
        lambda: frame.to_string(index=False),
        lambda: frame.to_string(line_width=50),
        lambda: repr(frame[label]),
        lambda: repr(frame[[label]]),
        lambda: repr(frame[label].value_counts()),
        lambda: repr(frame.groupby(label)["amount"].sum()),
        lambda: repr(frame.set_index(label)),
        lambda: repr(frame.set_index("name")),
        lambda: repr(frame.iloc[0]),
    ]
    return random.choice(options)()


def _csv(frame: pd.DataFrame, label: str, random: Random) -> str:
    return frame.to_csv(
        index=random.random() < 0.3,
        sep=random.choice(",,;\t|"),
        quoting=random.choice([0, 0, 1]),
        lineterminator=random.choice(["\n", "\r\n"]),
    )


def _json(frame: pd.DataFrame, label: str, random: Random) -> str:
    data = frame.to_dict(random.choice(["records", "list", "dict", "index"]))
    return random.choice([json.dumps, repr, lambda data: json.dumps(data, indent=2)])(data)


def _prose(frame: pd.DataFrame, label: str, random: Random) -> str:
    return "\n".join(
        random.choice(_SENTENCES).format(name=name, label=label, value=value)
        for name, value in zip(frame["name"], frame[label], strict=True)
    )


def _no_label(frame: pd.DataFrame, label: str, random: Random) -> str:
    sentence = random.choice(_UNLABELLED)
    return "\n".join(sentence.format(name=NAMES[0], value=value) for value in frame[label])


FORMS: dict[str, Callable[[pd.DataFrame, str, Random], str]] = {
    "CSV": _csv,
    "frames": _frame,
    "JSON": _json,
    "prose": _prose,
    "no label": _no_label,
}


class Sample(NamedTuple):
    kind: str
    form: str
    text: str
    values: list[str]


def samples(seed: int, each: int) -> Iterator[Sample]:
    random = Random(seed)
    for sort in SORTS:
        for form in FORMS:
            spacings = sort.distinctive if form == "no label" else sort.spacings
            for _ in range(each if spacings else 0):
                yield _sample(sort, form, random.choice(spacings), random)


def _sample(sort: Sort, form: str, spacing: str, random: Random) -> Sample:
    rows = random.choice([1, 2, 5, 5, 20, 70])
    values = [spaced(sort.make(random), spacing) for _ in range(rows)]
    label = random.choice(sort.labels)
    frame = printed_frame(label, values, random)
    if form in ("frames", "JSON") and random.random() < 0.5 and all(map(str.isdigit, values)):
        # As read_csv leaves them: numbers, without their zeros in front.
        frame = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
        values = [str(value) for value in frame[label]]
    return Sample(sort.kind, form, FORMS[form](frame, label, random), values)


def printed_frame(label: str, values: list[str], random: Random) -> pd.DataFrame:
    columns = [
        ("name", [random.choice(NAMES) for _ in values]),
        ("order_id", [random.randrange(10**15, 10**16) for _ in values]),
        ("amount", [round(random.uniform(1, 9999), 2) for _ in values]),
        ("channel", [random.choice(["card", "mobile", "upi"]) for _ in values]),
        (label, values),
    ]
    random.shuffle(columns)
    return pd.DataFrame(dict(columns))


def masked(sample: Sample) -> list[bool]:
    """For each place where a value shows, whole or cut short: whether one hit covers it."""
    hits = Scan(sample.text).hits()
    results = []
    for value in dict.fromkeys(sample.values):
        shown = re.escape(value)
        if len(value) > 46:
            shown += rf"|{re.escape(value[:40])}\S*?(?=\.\.\.)"
        for match in re.finditer(rf"(?<![\w.])(?:{shown})(?![\w@])", sample.text):
            results.append(any(h.start <= match.start() and match.end() <= h.end for h in hits))
    return results


def count(all_samples: Iterator[Sample], details: bool) -> tuple[Counter, Counter]:
    """The values masked and the values shown, by kind and form."""
    found, total = Counter(), Counter()
    for sample in all_samples:
        results = masked(sample)
        found[sample.kind, sample.form] += sum(results)
        total[sample.kind, sample.form] += len(results)
        if details and not all(results):
            print(f"--- {results.count(False)}/{len(results)} missed\n{sample.text[:300]}")
    return found, total
