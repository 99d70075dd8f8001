"""What analysis reports about a request's code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sandbox.blocks import Block
from sandbox.manifest import Entry, Manifest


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


@dataclass(frozen=True, order=True)
class Finding:
    block: int  # counted from 0
    line: int  # counted from 1 within the block
    category: Category
    message: str


@dataclass(frozen=True)
class Workspace:
    """The files that the code would run against."""

    manifest: Manifest
    inputs: frozenset[str]
    read: Callable[[Entry], bytes]


@dataclass(frozen=True)
class EarlierCell:
    """A request that has run in the Jupyter kernel that the code would run in."""

    blocks: Sequence[Block]
    workspace: Workspace
    is_complete: bool


@dataclass(frozen=True)
class Analysis:
    findings: tuple[Finding, ...]
    # SHA-256 of each workspace module that was read as Python, `# filename:` blocks included.
    modules: frozenset[str] = frozenset()
    # Python's own report, when a block does not compile. The findings then say so too.
    syntax_error: str | None = None
    # SHA-256 of each workspace file that the code would run, as Python or as shell.
    loaded: frozenset[str] = frozenset()
