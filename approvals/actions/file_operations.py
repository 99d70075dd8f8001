"""File operations, which take a run's place in a request. No sandbox is used."""

import hashlib
from dataclasses import replace
from functools import partial
from typing import IO
from uuid import UUID

from approvals import limits
from approvals.actions import scrubbing, sessions, usage
from approvals.actions.writing import writing
from approvals.digests import Binding
from approvals.errors import Refusal, TooLarge
from approvals.file_api.datasets import as_listed
from approvals.file_api.operations import Failed, operation_in
from approvals.file_api.replies import Replied, Reply
from approvals.file_api.workspace import Workspace
from approvals.files.datasets import contents_of
from approvals.files.store import ArrivingFiles
from approvals.models import Request, Session
from approvals.policy.sensitive.masking import joined
from approvals.queries import answers
from sandbox import notices
from sandbox.jobs import Ending, FileStore, Opened, Outcome
from sandbox.manifest import Manifest, Owner


def take_content(session: Session, stream: IO[bytes]) -> tuple[str, int]:
    """Keep bytes for a later `write`. Gives their hash and size. They are in no workspace yet."""
    sessions.ensure_open(session)
    content = stream.read(limits.FILE_BYTES + 1)
    if len(content) > limits.FILE_BYTES:
        raise TooLarge(f"A file operation writes files of up to {limits.FILE_BYTES:,} bytes.")
    sha256 = hashlib.sha256(content).hexdigest()
    sizes, files = {sha256: len(content)}, ArrivingFiles(session.team_id)
    usage.ensure_room_for_files(session.token_id, sizes)
    try:
        files.save([content])
        with writing():
            # Once it has ended it can be erased, and nothing would then find these bytes.
            sessions.ensure_open(Session.objects.get(id=session.id))
            usage.ensure_room_for_files(session.token_id, sizes)
            sessions.hold_files(session, sizes)
    except (Refusal, OSError):
        scrubbing.settle(files, unrecorded=files.hashes)
        raise
    scrubbing.settle(files)
    return sha256, len(content)


def carry_out(request_id: UUID, binding: Binding, files: FileStore) -> Outcome:
    """For a request that is running. `executions.finish` then judges the outcome as any other."""
    request = Request.whole(request_id)
    assert request
    lasting_mask = answers.mask_for(request)
    mask = lasting_mask.knowing(request)
    workspace = Workspace(
        binding.manifest,
        files,
        binding.profile.limits,
        mask,
        lasting_mask,
        may_have=partial(_may_have, request.session, binding.manifest),
    )
    texts = [block.code for block in binding.blocks[1:]]
    try:
        operation = operation_in(binding.blocks)
        listed = as_listed(binding.manifest, binding.datasets, operation, contents_of)
        seen = workspace if listed is None else replace(workspace, manifest=listed)
        reply = seen.carry_out(operation, texts)
    except Failed as failure:
        reply = Reply()
        reply.facts = {"error": failure.code, "message": str(failure)}
    except OSError as error:
        return Outcome(Ending.FINISHED, 1, b"", None, (notices.store_failed(error),))
    # Masked, because a page could not find a value again in a few lines of its file.
    output = joined(reply.pieces, mask.hides_in_data).encode()
    exit_code = int("error" in reply.facts)
    opened = Opened(frozenset(workspace.opened), is_complete=True)
    return Replied(
        Ending.FINISHED, exit_code, output, workspace.manifest, opened=opened, pieces=reply.pieces
    )


def _may_have(session: Session, workspace: Manifest, sha256: str) -> bool:
    """After an edit or an undo, the user's folder needs a confidential file. The model does not."""
    same = workspace.with_contents([sha256]) if session.is_confidential else []
    is_withheld = any(each.owner is not Owner.SESSION for each in same)
    return not is_withheld and session.files.filter(sha256=sha256).exists()
