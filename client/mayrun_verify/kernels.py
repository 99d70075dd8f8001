"""Checks that each Jupyter cell ran after just the cells that its approval names."""

from collections.abc import Sequence

from mayrun_verify.errors import require
from mayrun_verify.receipt import Event


def check_order(events: Sequence[Event]) -> None:
    """Takes all of a session's events. It needs no content, so erasure changes nothing."""
    verdicts: dict[str, Event] = {}
    # For each kernel, the state that its next cell must name. None once it is lost.
    states: dict[str, dict[str, object] | None] = {}
    for event in events:
        if event.kind == "request.judged":
            verdicts[event.fields["request"]] = event
        elif event.kind == "session.kernel_lost":
            states[event.data["kernel"]] = None
        elif event.kind == "execution.started":
            judged = verdicts[event.fields["request"]]
            if kernel := judged.data.get("kernel"):
                new = {"id": kernel["id"], "cells": 0, "previous": None}
                require(
                    kernel == states.get(kernel["id"], new),
                    f"The run in event {event.number} was approved for another kernel state.",
                )
                previous = judged.fields["commitments"]["binding"]
                states[kernel["id"]] = new | {"cells": kernel["cells"] + 1, "previous": previous}
