"""Turns a job's blocks into the supervisor's order to run, or refuses them."""

import posixpath

from sandbox.blocks import Block, Language
from sandbox.bootstrap import WORKSPACE
from sandbox.jobs import Job
from sandbox.manifest import InvalidManifest, Manifest, Owner, check_path
from sandbox.supervisor.frames import Tag, message

_SCRIPT_SUFFIXES = {Language.PYTHON: (".py",), Language.SHELL: (".sh", ".bash")}


class Unrunnable(ValueError):
    """A block that no sandbox will start. The message says what to change."""


def run_order(job: Job, timeout: int) -> bytes:
    for block in job.blocks:
        _check_encoding(block)
    steps = [(block.language, block.code, save_path(block, job.manifest)) for block in job.blocks]
    importable = None if job.importable is None else sorted(job.importable)
    uploads = [
        entry.path
        for entry in job.manifest.files
        if entry.owner is not Owner.SESSION and entry.path.endswith(".py")
    ]
    return message(Tag.RUN, steps=steps, importable=importable, uploads=uploads, timeout=timeout)


def save_path(block: Block, manifest: Manifest) -> str | None:
    """The workspace path that a block's `# filename:` comment stands for."""
    if block.filename is None:
        return None
    path = posixpath.normpath(block.filename).removeprefix(f"{WORKSPACE}/")
    try:
        check_path(path)
    except InvalidManifest as error:
        raise Unrunnable(f"{error} Give `# filename:` a relative path.") from None
    is_script = path.endswith(_SCRIPT_SUFFIXES[block.language])
    if not is_script and any(entry.path == path for entry in manifest.entries):
        raise Unrunnable(f"`# filename:` would overwrite {path!r}. Choose another name.")
    return path


def _check_encoding(block: Block) -> None:
    try:
        block.code.encode()
    except UnicodeEncodeError:
        raise Unrunnable("The code is not valid UTF-8. Remove its lone surrogates.") from None
    if declared := block.other_encoding:
        raise Unrunnable(f"Code must be UTF-8. Remove the declaration of {declared[:40]}.")
