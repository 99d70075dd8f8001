"""What a report makes of the table's rows, one by one and in total."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum

from mayrun_verify.file_names import FilePattern
from mayrun_verify.table import POLICY, REVIEWER, STANDING
from mayrun_verify.table_files import is_note

Row = Mapping[str, str]

EXAMPLES = 8
# Of a file's versions, and of sandboxes.
MOST_KINDS = 200

OUTCOMES = {
    "finished": "Ran and finished",
    "failed": "Ran and ended with an error",
    "timed_out": "Ran and timed out",
    "out_of_memory": "Ran out of memory",
    "stopped": "Ran and was stopped",
    "unknown": "Outcome unknown",
    "discarded": "Ran, result discarded",
    "awaiting_release": "Ran, result still held",
    "running": "Still running",
    "rejected": "Rejected",
    "denied": "Denied by the policy",
    "asked": "Sent back with a question",
    "refused": "Refused by the console",
    "expired": "Expired undecided",
    "withdrawn": "Withdrawn",
    "lapsed": "Approval lapsed unused",
    "held": "Awaiting its turn",
    "pending": "Awaiting review",
    "approved": "Approved, not yet run",
    "queued": "Queued to run",
}


class Use(StrEnum):
    """What a request did with the file that was asked for."""

    OPENED = "Opened it"
    NOT_OPENED = "Ran, and did not open it"
    NOT_KNOWN = "Ran, not known if it opened it"
    NOT_RUN = "Did not run"


def has_run(row: Row) -> bool:
    """A start ends in a refusal only if no code reached the sandbox."""
    return bool(row["started_at"]) and row["status"] != "refused"


def _lacks_an_answer(row: Row) -> bool:
    is_due = row["ended_at"] and row["status"] not in ("awaiting_release", "unknown")
    return bool(is_due and not row["answered_at"])


def _lacked_a_sandbox(row: Row) -> bool:
    return has_run(row) and "contained" in row["not_guaranteed"].split("\n")


def _was_approved_by_its_owner(row: Row) -> bool:
    return row["allowed_by"] == REVIEWER and row["token_owner"] in row["approved_by"].split("\n")


# A label, what it means, and its test.
CONCERNS: tuple[tuple[str, str, Callable[[Row], object]], ...] = (
    ("Values in clear", "The agent was given sensitive values unmasked.", lambda r: r["in_clear"]),
    ("Answer not recorded", "It ran before Mayrun masked answers.", _lacks_an_answer),
    ("Outcome unknown", "The run was cut off by a fault.", lambda r: r["status"] == "unknown"),
    ("Network", "The run could reach outside hosts.", lambda r: has_run(r) and r["network"]),
    ("No sandbox", "Mayrun could not contain the code.", _lacked_a_sandbox),
    (
        "Failed self-test",
        "A check of the sandbox had failed, and was waived.",
        lambda r: has_run(r) and r["failed_walls"],
    ),
    ("Owner approved", "The agent's own owner approved it.", _was_approved_by_its_owner),
    ("Edited", "A reviewer changed the agent's code.", lambda r: r["edited_by"]),
    ("Erased", "Its code, files and output are gone.", lambda r: r["erased"]),
)


def concerns_of(row: Row) -> list[str]:
    return [label for label, _, test in CONCERNS if test(row)]


def outcome_of(row: Row) -> str:
    has_failed = row["status"] == "finished" and row["exit_code"] not in ("", "0")
    return "failed" if has_failed else row["status"]


def use_of(row: Row, file: FilePattern) -> Use:
    if not has_run(row):
        return Use.NOT_RUN
    if any(matching(row["files_opened"], file)):
        return Use.OPENED
    is_partial = any(map(is_note, row["files_opened"].split("\n")))
    return Use.NOT_KNOWN if is_partial else Use.NOT_OPENED


def has_changed(row: Row, file: FilePattern) -> bool:
    lines = (each.partition("  ")[2] for each in named_in(row["files_changed"]))
    return any(matching("\n".join(lines), file))


def matching(cell: str, file: FilePattern) -> Iterator[tuple[str, str]]:
    """Takes a cell of hashes and paths. Gives paths and hashes."""
    for sha256, _, path in (each.partition("  ") for each in named_in(cell)):
        if file.matches(path, sha256):
            yield path, sha256


def named_in(cell: str) -> list[str]:
    return [each for each in cell.split("\n") if each and not is_note(each)]


class Totals:
    def __init__(self, file: FilePattern | None) -> None:
        self.file = file
        self.requests = self.runs = self.notable = self.changed = 0
        self.masked = self.released = self.jointly = 0
        self.outcomes, self.concerns, self.uses = Counter[str](), Counter[str](), Counter[Use]()
        # By how it was allowed, and by whom.
        self.allowed = Counter[tuple[str, str]]()
        self.allowed_to_open = Counter[tuple[str, str]]()
        # By path and hash.
        self.versions = Counter[tuple[str, ...]]()
        # By profile, backend and image.
        self.sandboxes = Counter[tuple[str, ...]]()
        # The numbers of the first requests with each concern, and of those that opened the file.
        self.examples = defaultdict[str, list[int]](list)

    def add(self, row: Row) -> None:
        self.requests += 1
        self.runs += has_run(row)
        self.masked += bool(row["masked"])
        self.released += bool(row["released"])
        self.notable += self.is_notable(row)
        self.outcomes[outcome_of(row)] += 1
        allowers = _allowers(row)
        self.allowed.update((row["allowed_by"], name) for name in allowers)
        self.jointly += len(allowers) > 1
        for label in concerns_of(row):
            self.concerns[label] += 1
            self._exemplify(label)
        if has_run(row) and row["image"]:
            _count(self.sandboxes, (row["profile"], row["backend"], row["image"]))
        if self.file:
            self.uses[use := use_of(row, self.file)] += 1
            if use is Use.OPENED:
                self.allowed_to_open.update((row["allowed_by"], name) for name in allowers)
                self._exemplify(use)
            self.changed += has_changed(row, self.file)
            for version in matching(row["files_opened"], self.file):
                _count(self.versions, version)

    def is_notable(self, row: Row) -> bool:
        """Such requests are the last that a list leaves out."""
        file = self.file
        has_used = file and (use_of(row, file) is Use.OPENED or has_changed(row, file))
        return bool(has_used or concerns_of(row))

    def _exemplify(self, label: str) -> None:
        if len(self.examples[label]) < EXAMPLES:
            self.examples[label].append(self.requests)


def _allowers(row: Row) -> list[str]:
    if row["allowed_by"] in ("", POLICY):
        return [""]
    return [row["standing_by"]] if row["allowed_by"] == STANDING else row["approved_by"].split("\n")


def _count(counter: Counter[tuple[str, ...]], key: tuple[str, ...]) -> None:
    if key in counter or len(counter) < MOST_KINDS:
        counter[key] += 1
