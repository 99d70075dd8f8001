"""A file operation in words, such as "Edit report.py"."""

from dataclasses import dataclass

from approvals.file_api.operations import Operation, Verb, operation_in
from approvals.models import Request
from approvals.queries.masks import Mask


@dataclass(frozen=True)
class ShownOperation:
    title: str
    details: str = ""
    text_names: tuple[str, ...] = ()


def shown_operation(request: Request, mask: Mask) -> ShownOperation | None:
    if not request.is_file_operation:
        return None
    if not request.revision.blocks:
        return ShownOperation("A file operation, since erased")
    operation = operation_in(request.revision.blocks)
    return ShownOperation(
        mask.data(operation.title), _details(operation, mask), operation.text_names
    )


def _details(operation: Operation, mask: Mask) -> str:
    given = operation.model_fields_set
    if operation.operation is Verb.GREP:
        among = f", in files like {mask.data(operation.glob)}" if operation.glob else ""
        return f"For “{mask.words(operation.text)}”{among}"
    if operation.operation is Verb.READ:
        count = f", up to {operation.limit:,} lines" if "limit" in given else ""
        return f"From line {operation.offset + 1:,}{count}"
    if operation.operation is Verb.EDIT:
        return "Wherever the old text occurs" if operation.all else "If the old text occurs once"
    if operation.operation is Verb.WRITE:
        source = f", with the bytes whose SHA-256 is {operation.sha256}" * bool(operation.sha256)
        return ("Over any file that is there" if operation.overwrite else "As a new file") + source
    return ""
