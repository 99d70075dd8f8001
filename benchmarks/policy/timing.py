"""How long `standard` takes, on realistic code of growing size."""

import statistics
import time

from approvals.policy.rules import Policy, Verdict
from sandbox.blocks import Block, Language

_IMPORTS = "import os\nimport numpy as np\nimport pandas as pd\nimport matplotlib.pyplot as plt\n"
_PYTHON = """\
def summarise_{n}(frame, column):
    values = frame[column].dropna()
    return {{"mean": values.mean(), "p95": np.percentile(values, 95)}}

# Failure rates by bank, part {n}
df_{n} = pd.read_csv(os.path.join("data", "payments_{n}.csv"), parse_dates=["time"])
df_{n}["weekend"] = df_{n}["time"].dt.dayofweek >= 5
rates = df_{n}.groupby(["bank", "weekend"])["failed"].mean().unstack()
for column in ["amount", "latency"]:
    if column in df_{n}:
        print(f"{{column}}: {{summarise_{n}(df_{n}, column)}}")

fig, ax = plt.subplots(figsize=(8, 4))
rates.plot.bar(ax=ax, title="Part {n}")
fig.savefig(f"charts/rates_{n}.png", dpi=120)
rates.to_csv("rates_{n}.csv")
"""
_SHELL = """\
# Part {n}
for f in data/{n}/*.csv; do
  echo "$f: $(wc -l < "$f")"
done
cut -d, -f2 part_{n}.csv | sort | uniq -c > counts_{n}.txt
"""


def program(language: Language, lines: int) -> Block:
    head, part = (_IMPORTS, _PYTHON) if language is Language.PYTHON else ("", _SHELL)
    repeats = -(-(lines - head.count("\n")) // part.count("\n"))
    return Block(language, head + "".join(part.format(n=n) for n in range(repeats)))


def median_seconds(policy: Policy, block: Block, runs: int) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        judgement = policy.judge([block], None)
        seconds.append(time.perf_counter() - start)
        if judgement.verdict is not Verdict.ALLOW:
            # Giving up early would make the time look better than it is.
            raise RuntimeError(f"The timed code was not read to its end: {judgement.findings[0]}")
    return statistics.median(seconds)
