"""The sentences that tell the model and the reviewer what happened to a run."""

import re
from collections.abc import Iterator

from sandbox.channel import Ended, Listed, Refusal, Sample
from sandbox.manifest import MAX_PATH_BYTES
from sandbox.profiles import Limits

NOTHING_RAN = "Nothing ran."
NO_NETWORK = "The sandbox has no network."
CHANGES_DROPPED = "This run's changes to files were not kept."
LOST = "The sandbox was lost during the run, so the outcome is unknown."
LOST_BEFORE = "The sandbox was lost before the code started. Send the code again."
LOST_AFTER = "The sandbox was lost before its files were collected."
MISBEHAVED = "The sandbox broke its protocol and was destroyed, so the outcome is unknown."

_MISSING_PACKAGE = re.compile(
    rb"No module named |Missing optional dependency|Use pip or conda|Unable to find a usable engine"
)


def size(mib: int) -> str:
    return f"{mib // 1024} GiB" if mib % 1024 == 0 else f"{mib} MiB"


def timed_out(seconds: int) -> str:
    return f"Timed out after {seconds} s."


def out_of_memory(limits: Limits) -> str:
    return f"Out of memory at {size(limits.memory_mib)}."


def files_past_memory(limits: Limits) -> str:
    return (
        f"The workspace's files do not fit in the sandbox's memory, {size(limits.memory_mib)}. "
        "Send fewer, or use a profile with more `memory_mib`."
    )


def may_have_ended_itself(limits: Limits) -> str:
    return f"Here, passing the limit of {limits.processes} processes ends the whole sandbox."


def store_failed(error: OSError) -> str:
    return f"The console's file store failed: {error.strerror or error}. Tell its admin."


def refused(refusal: Refusal, limits: Limits) -> str:
    return {
        "name": f"The name {refusal.path!r} is not UTF-8, or is over {MAX_PATH_BYTES} bytes.",
        "files": f"Workspace full: the limit is {limits.files:,} files, and as many folders.",
        "file_size": f"{refusal.path!r} is over the limit of {size(limits.file_mib)} for a file.",
        "workspace_size": f"Workspace full: the limit is {size(limits.workspace_mib)}.",
    }[refusal.limit]


def about_failure(
    ended: Ended, last_words: bytes, limits: Limits, packages: tuple[str, ...]
) -> Iterator[str]:
    """Name the limit behind an error that the code saw only as an errno."""
    if ended.forks_refused:
        yield f"The code reached the limit of {limits.processes} processes and threads."
    if not ended.exit_code:
        return
    if b"Too many open files" in last_words:
        yield f"A process may have {limits.open_files:,} files open."
    if b"No space left on device" in last_words:
        yield (
            f"The workspace holds {size(limits.workspace_mib)}; /tmp, /dev/shm and the home "
            f"folder hold {size(limits.temporary_mib)} each."
        )
    if re.search(rb"in name resolution|service not known|Network is unreachable", last_words):
        yield NO_NETWORK
    if _MISSING_PACKAGE.search(last_words):
        names = ", ".join(package.partition("==")[0] for package in packages)[:2000]
        yield f"Installing packages is off. The image has: {names or 'only the standard library'}."


def about_files(listed: Listed, limits: Limits) -> Iterator[str]:
    if listed.refusal:
        yield refused(listed.refusal, limits)
    elif listed.removed.count:
        yield f"Links and special files are not kept. Removed: {_names(listed.removed)}."
    if listed.dropped.count:
        yield f"Only the working folder is kept between runs. Dropped: {_names(listed.dropped)}."


def _names(sample: Sample) -> str:
    more = sample.count - len(sample.examples)
    return ", ".join(map(repr, sample.examples)) + (f" and {more:,} more" if more > 0 else "")
