"""What a page shows of a granted run's connections."""

from collections import Counter
from datetime import datetime
from typing import Any

from approvals.models import Execution

_BADGES = {
    "allowed": {"label": "✓ Allowed", "tone": "good"},
    "failed": {"label": "No answer", "tone": "warn"},
    "refused": {"label": "✕ Refused", "tone": "bad"},
}


class TrafficView:
    def __init__(self, execution: Execution) -> None:
        self.is_complete = execution.traffic.get("complete", False)
        self.rows: list[dict[str, Any]] = [
            row | _BADGES[row["result"]] | {"at": datetime.fromisoformat(row["at"])}
            for row in execution.traffic.get("connections", ())
        ]

    @property
    def totals(self) -> str:
        counts: Counter[str] = Counter()
        for row in self.rows:
            counts[row["result"]] += row["count"]
        if not counts and not self.is_complete:
            return "not known"
        return ", ".join(f"{count:,} {result}" for result, count in sorted(counts.items()))
