from dataclasses import dataclass

_GROUP_BY = """import pandas as pd
payments = pd.read_csv("payments.csv")
totals = payments.groupby(["bank", "status"])["amount_inr"].sum().unstack()
print(totals.round())
"""
# Each chart differs from the last, or Mayrun would have no file to return.
_CHART = """import matplotlib.pyplot as plt
totals.plot.bar(title=f"Payments by bank at {pd.Timestamp.now()}")
plt.savefig("chart.png")
"""


@dataclass(frozen=True)
class Job:
    name: str
    code: str
    prints: str
    returns: str = ""


PRINT = Job('`print("hi")`', 'print("hi")', "hi\n")
GROUP_BY = Job("pandas group-by", _GROUP_BY, "Konkan Bank")
CHART = Job("The same with a chart", _GROUP_BY + _CHART, "Konkan Bank", "chart.png")
