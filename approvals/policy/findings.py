"""What analysis reports about a request's code."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag, StrEnum
from typing import Any, NamedTuple, Self

from sandbox.blocks import Block
from sandbox.inventory import Inventory, default_packages
from sandbox.manifest import Entry, Manifest, Owner


class Category(StrEnum):
    NETWORK = "network"
    PROCESS = "process"
    ENVIRONMENT = "environment"
    DESTRUCTIVE = "destructive"
    OUTSIDE_WORKSPACE = "outside-workspace"
    DYNAMIC_CODE = "dynamic-code"
    DESERIALISATION = "deserialisation"
    INSTALL = "install"
    HIDDEN_TEXT = "hidden-text"
    # Off the allowlist, or too large, deep or odd to analyse.
    UNRECOGNISED = "unrecognised"


class Harm(IntFlag):
    """What may be done to a file."""

    NONE = 0
    PERMISSIONS = 1
    CONTENT = 2
    EMPTYING = 4
    # Its bytes arrive at another path.
    MOVE = 8
    # It is deleted by a run that succeeds, and writes something in its place.
    REPACKING = 16
    DELETION = 32


@dataclass(frozen=True, order=True)
class Finding:
    block: int  # counted from 0
    line: int  # counted from 1 within the block
    category: Category
    message: str
    # The user's files that it names. A person's approval covers that harm to them, and no more.
    paths: tuple[str, ...] = ()
    harm: Harm = Harm.NONE
    # Whether the line may run files that analysis did not read, whatever the category.
    runs_unread: bool = False
    # The hosts, names or commands that the line acts on, beyond what the message says. None if
    # only a run could tell. They are worked out only for code that a person is asked about.
    targets: tuple[str, ...] | None = field(default=None, compare=False)
    # Whether other code could mean something else by the same targets, as with `make`.
    needs_same_code: bool = field(default=False, compare=False)

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Self:
        named = tuple(row.get("paths", ())), Harm(row.get("harm", Harm.NONE))
        place = row["block"], row["line"], Category(row["category"]), row["message"]
        targets = tuple(row["targets"]) if "targets" in row else None
        unread, same = row.get("runs_unread", False), row.get("needs_same_code", False)
        return cls(*place, *named, unread, targets, same)

    def to_json(self) -> dict[str, Any]:
        row = {"block": self.block, "line": self.line, "category": self.category.value}
        named = {"paths": list(self.paths), "harm": self.harm.value} if self.paths else {}
        unread = {"runs_unread": True} if self.runs_unread else {}
        targets = {} if self.targets is None else {"targets": list(self.targets)}
        same = {"needs_same_code": True} if self.needs_same_code else {}
        return row | {"message": self.message} | named | unread | targets | same


@dataclass(frozen=True)
class Workspace:
    """The files that the code would run against."""

    manifest: Manifest
    inputs: Collection[str]
    read: Callable[[Entry], bytes]
    # Gives the session's own paths whose bytes came from a file operation or a dataset.
    sent: Callable[[], Sequence[str]] = tuple
    # By each dataset's folder, its programs' hashes by their paths in there. None is read.
    datasets: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        manifest: Manifest,
        read: Callable[[Entry], bytes],
        sent: Callable[[], Sequence[str]] = tuple,
        datasets: Mapping[str, Mapping[str, str]] | None = None,
    ) -> "Workspace":
        return cls(manifest, _Inputs(manifest), read, sent, datasets or {})


@dataclass(frozen=True)
class _Inputs(Collection[str]):
    """The paths of the user's files, which are listed only for code that needs them all."""

    manifest: Manifest

    def __contains__(self, path: object) -> bool:
        entry = self.manifest.get(str(path))
        return entry is not None and _is_input(entry)

    def __iter__(self) -> Iterator[str]:
        return (entry.path for entry in self.manifest.select(_is_input))

    def __len__(self) -> int:
        return len(self.manifest.select(_is_input))


def _is_input(entry: Entry) -> bool:
    return entry.owner is Owner.USER


@dataclass(frozen=True)
class Surroundings:
    """All else that the code would run with. By default, the usual image, of unknown contents."""

    packages: tuple[str, ...] = field(default_factory=default_packages)
    inventory: Inventory | None = None
    # Without walls, `/tmp` is the host's.
    has_walls: bool = True
    has_grant: bool = False
    # What the team's policy adds to the allowlist.
    allowed_modules: tuple[str, ...] = ()


class Missing(StrEnum):
    MODULE = "module"
    PACKAGE = "package"
    INSTALLER = "installer"
    COMMAND = "command"
    FOLDER = "folder"
    SCRIPT = "script"
    NAME = "name"
    PAIR = "pair"  # of a quote or a bracket


class Lack(NamedTuple):
    """Something that the code wants, and that the sandbox does not have."""

    kind: Missing
    name: str


@dataclass(frozen=True)
class EarlierCell:
    """A request that has run in the kernel that the code would run in."""

    blocks: Sequence[Block]
    workspace: Workspace
    is_complete: bool


@dataclass(frozen=True)
class Reach:
    """The files that code may run, by SHA-256."""

    # Those that the sandbox lets Python load.
    modules: frozenset[str] = frozenset()
    # Those and any others, such as shell scripts. The page lists them.
    files: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Analysis:
    findings: tuple[Finding, ...]
    # What was read, `# filename:` blocks included. An approval by analysis covers no more.
    read: Reach = Reach()
    # What a person's approval covers: all that could load, if analysis cannot tell which would.
    shown: Reach = Reach()
    # Python's own report, when a block does not compile. The findings then say so too.
    syntax_error: str | None = None
    lacks: tuple[Lack, ...] = ()
    # The lacks that make the code fail, if they do so before any of its findings could happen.
    dead_end: tuple[Lack, ...] = ()
