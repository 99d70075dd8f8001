"""Turns a job's blocks into the supervisor's order to run, or refuses them."""

import codecs
import hashlib
import posixpath
import re

from sandbox.blocks import Block, Language
from sandbox.bootstrap import WORKSPACE
from sandbox.jobs import Job
from sandbox.manifest import InvalidManifest, Manifest, check_path
from sandbox.supervisor.frames import Tag, message

_CODING = re.compile(r"\ufeff?[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)", re.ASCII)
_SCRIPT_SUFFIXES = {Language.PYTHON: (".py",), Language.SHELL: (".sh", ".bash")}


class Unrunnable(ValueError):
    """A block that no sandbox will start. The message says what to change."""


def run_order(job: Job, timeout: int) -> bytes:
    for block in job.blocks:
        _check_encoding(block)
    steps = [(block.language, block.code, save_path(block, job.manifest)) for block in job.blocks]
    importable = None
    if job.importable is not None:
        # The blocks themselves were read, so one that is saved may be imported by the next.
        own = {hashlib.sha256(block.code.encode()).hexdigest() for block in job.blocks}
        importable = sorted(job.importable | own)
    return message(Tag.RUN, steps=steps, importable=importable, timeout=timeout)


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
    if block.language is not Language.PYTHON:
        return
    # Another codec, such as UTF-7, could turn what reads as a comment into code.
    for line in re.split(r"\r\n?|\n", block.code, maxsplit=2)[:2]:
        if (declared := _CODING.match(line)) and not _is_utf8(declared[1]):
            raise Unrunnable(f"Code must be UTF-8. Remove the declaration of {declared[1][:40]}.")


def _is_utf8(encoding: str) -> bool:
    try:
        return codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        return False
