"""Checks the files that a run is said to have opened."""

from collections.abc import Sequence

from mayrun_verify import require
from mayrun_verify.receipt import Event, Receipt, of_kind


def check_opened(receipt: Receipt, events: Sequence[Event]) -> None:
    """Takes one request's events. A receipt has a dataset's version, but no list of its files."""
    for ended in of_kind(events, "execution.ended"):
        files = ended.content.get("opened", {}).get("files")
        binding = of_kind(events, "request.judged")[-1].content.get("binding")
        if not (files and binding and receipt.has_lists(binding["manifest"])):
            continue
        datasets = tuple(f"datasets/{each['name']}/" for each in binding.get("datasets", ()))
        for each in files:
            require(
                each["path"].startswith(datasets)
                or receipt.entry_at(binding["manifest"], each["path"]).get("sha256")
                == each["sha256"],
                f"The run in event {ended.number} is said to have opened a file that it lacked.",
            )
