"""A file operation as an agent sends it: one block of JSON, then any texts that it needs.

The texts are blocks of their own, so that pages and masking read them with no escapes.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from approvals import limits
from approvals.errors import Invalid
from sandbox.blocks import Block, Language
from sandbox.manifest import InvalidManifest, check_path
from sandbox.profiles import MIB

# The search index has this in place of a verdict, so that reports on code can leave them out.
FILE_OPERATION = "file-operation"


class Verb(StrEnum):
    LIST = "list"
    GLOB = "glob"
    GREP = "grep"
    READ = "read"
    DOWNLOAD = "download"
    WRITE = "write"
    EDIT = "edit"
    DELETE = "delete"


_OPTIONS = {
    Verb.GLOB: {"glob"},
    Verb.GREP: {"text", "glob", "limit"},
    Verb.READ: {"offset", "limit"},
    Verb.WRITE: {"sha256", "overwrite"},
    Verb.EDIT: {"all"},
}
_NEEDED = {Verb.GLOB: "glob", Verb.GREP: "text"}
_MAY_TAKE_THE_WORKSPACE = (Verb.LIST, Verb.GLOB, Verb.GREP)


class Operation(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    version: Literal[1]
    operation: Verb
    # Relative to the workspace, which is itself "".
    path: str = ""
    glob: str = Field("", max_length=limits.GLOB_LENGTH)
    text: str = Field("", max_length=limits.SEARCH_LENGTH)
    offset: int = Field(0, ge=0, le=2**31)
    limit: int = Field(2**31, ge=1, le=2**31)
    # Of bytes that were sent beforehand, in place of a text.
    sha256: str = Field("", pattern=r"^([0-9a-f]{64})?$")
    overwrite: bool = False
    all: bool = False

    @property
    def title(self) -> str:
        place = self.path or "the workspace"
        if self.operation is Verb.GLOB:
            return f"Find {self.glob} in {place}"
        if self.operation is Verb.GREP:
            return f"Search {place}"
        return f"{self.operation.capitalize()} {place}"

    @property
    def text_names(self) -> tuple[str, ...]:
        """What each of the blocks after the first is."""
        if self.operation is Verb.EDIT:
            return "Old text", "New text"
        return ("Content",) if self.operation is Verb.WRITE and not self.sha256 else ()


def operation_in(blocks: Sequence[Block]) -> Operation:
    """Raises Invalid unless the blocks are one whole operation."""
    first, *texts = blocks
    if first.language is not Language.FILE or any(b.language is not Language.TEXT for b in texts):
        raise Invalid("A file operation is one `file` block, then its `text` blocks, and no code.")
    try:
        operation = Operation.model_validate_json(first.code)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))[:40] or "JSON"
        raise Invalid(f"The file operation's {where!a} is wrong. {fault['msg']}.") from None
    verb = operation.operation
    known = {"version", "operation", "path", *_OPTIONS.get(verb, ())}
    if unknown := sorted(operation.model_fields_set - known):
        raise Invalid(f"`{verb}` takes no `{unknown[0]}`.")
    if verb in _NEEDED and not getattr(operation, _NEEDED[verb]):
        raise Invalid(f"`{verb}` needs a `{_NEEDED[verb]}` that is not empty.")
    if len(texts) != len(operation.text_names):
        raise Invalid(f"This `{verb}` takes {len(operation.text_names)} `text` blocks.")
    if operation.path or verb not in _MAY_TAKE_THE_WORKSPACE:
        try:
            check_path(operation.path)
        except InvalidManifest as error:
            raise Invalid(str(error)) from None
    return operation


class Failed(Exception):
    """It could not be done. The message is the console's own, and quotes no file."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def ensure_fits(size: int, limit: int = limits.FILE_BYTES) -> None:
    if size > limit:
        cause = f"This operation handles such a file up to {limit // MIB} MiB"
        raise Failed("too_large", f"{cause}. Use code for this one.")
