"""Moves a job's blocks and workspace into a sandbox, and its files back, a chunk at a time."""

import hashlib
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress

from sandbox.blocks import Block, Language
from sandbox.bootstrap import WORKSPACE
from sandbox.channel import Channel, Gone, Listed, Listing, Refusal, Violation
from sandbox.jobs import FileStore, Job, SavesTogether
from sandbox.manifest import ChangeKind, Entry, InvalidManifest, Kind, Manifest, Owner, check_path
from sandbox.profiles import MIB, Limits
from sandbox.supervisor.frames import CHUNK_BYTES, Tag, frame, message

_SCRIPT_SUFFIXES = {Language.PYTHON: (".py",), Language.SHELL: (".sh", ".bash")}


class Unrunnable(ValueError):
    """A block that no sandbox will start. The message says what to change."""


def run_order(job: Job, timeout: int) -> bytes:
    for block in job.blocks:
        if not block.is_code:
            raise Unrunnable("A sandbox runs only code, and no file operation.")
        _check_encoding(block)
    steps = [(block.language, block.code, save_path(block, job.manifest)) for block in job.blocks]
    importable = None if job.importable is None else sorted(job.importable)
    uploads = [entry.path for entry in job.manifest.select(_is_uploaded_python)]
    return message(Tag.RUN, steps=steps, importable=importable, uploads=uploads, timeout=timeout)


def _is_uploaded_python(entry: Entry) -> bool:
    return entry.owner is not Owner.SESSION and entry.path.endswith(".py")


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
    if not is_script and manifest.get(path):
        raise Unrunnable(f"`# filename:` would overwrite {path!r}. Choose another name.")
    return path


def _check_encoding(block: Block) -> None:
    try:
        block.code.encode()
    except UnicodeEncodeError:
        raise Unrunnable("The code is not valid UTF-8. Remove its lone surrogates.") from None
    if declared := block.other_encoding:
        raise Unrunnable(f"Code must be UTF-8. Remove the declaration of {declared[:40]}.")


def seconds_to_move(size: int, entries: int) -> float:
    """A deadline that a slow disk and a busy machine meet."""
    return size / (4 * MIB) + entries * 0.05


def seconds_to_list(limits: Limits) -> float:
    """The same, for hashing a full workspace on the sandbox's share of a core."""
    return (limits.workspace_mib / 16 + limits.files / 200) / min(limits.cpus, 1)


def past_limits(manifest: Manifest, limits: Limits) -> Refusal | None:
    if manifest.largest > limits.file_mib * MIB:
        path = next(entry.path for entry in manifest.files if entry.size > limits.file_mib * MIB)
        return Refusal(limit="file_size", path=path[:100])
    if manifest.size > limits.workspace_mib * MIB:
        return Refusal(limit="workspace_size")
    if max(manifest.file_count, manifest.count - manifest.file_count) > limits.files:
        return Refusal(limit="files")
    return None


def send_changes(channel: Channel, held: Manifest, wanted: Manifest, files: FileStore) -> None:
    for change in wanted.changes_since(held):
        if change.kind is ChangeKind.DELETED:
            channel.send(message(Tag.REMOVE, path=change.entry.path))
        elif change.entry.kind is Kind.FOLDER:
            _put(channel, change.entry, files)
    pairs = [
        (old if old and old.kind is Kind.FILE else None, new)
        for old, new in wanted.differences(held)
        if new and new.kind is Kind.FILE
    ]
    # Files that shrink make room for those that grow.
    pairs.sort(key=lambda pair: pair[1].size - (pair[0].size if pair[0] else 0))
    for old, entry in pairs:
        if old is None or old.content != entry.content:
            _put(channel, entry, files)
        elif entry.modified not in (0, old.modified):
            channel.send(message(Tag.TOUCH, path=entry.path, modified=entry.modified))


def _put(channel: Channel, entry: Entry, files: FileStore) -> None:
    channel.send(
        message(
            Tag.PUT,
            path=entry.path,
            kind=entry.kind,
            executable=entry.executable,
            size=entry.size,
            sha256=entry.sha256,
            modified=entry.modified,
        )
    )
    if entry.size:
        _send_contents(channel, entry, files)


def _send_contents(channel: Channel, entry: Entry, files: FileStore) -> None:
    digest, left = hashlib.sha256(), entry.size
    with files.open(entry.sha256) as file:
        while chunk := file.read(min(CHUNK_BYTES, left)):
            digest.update(chunk)
            left -= len(chunk)
            channel.send(frame(Tag.DATA, chunk))
    # The approval covers these hashes, so code must not run on anything else.
    if left or digest.hexdigest() != entry.sha256:
        raise OSError(f"the stored copy of {entry.path!r} is damaged")


def receive_listing(
    channel: Channel, before: Manifest, limits: Limits
) -> tuple[Manifest, list[Entry], Listed]:
    """The workspace as the sandbox describes it, and the entries whose contents follow."""
    gone: set[str] = set()
    written: dict[str, Entry] = {}
    while (reply := channel.receive(Tag.GONE, Tag.ENTRY, Tag.LISTED))[0] is not Tag.LISTED:
        if reply[0] is Tag.GONE:
            if (path := Gone.parse(reply[1]).path) in gone or not before.get(path):
                raise Violation("the removal of something that was not there")
            gone.add(path)
            continue
        entry = Entry(**vars(Listing.parse(reply[1])))
        _check_entry(entry)
        if entry.path in written or len(written) >= 2 * limits.files:
            raise Violation("too many entries")
        written[entry.path] = entry
    listed = Listed.parse(reply[1])
    if not written and not gone:
        return before, [], listed
    manifest = _as_tree(before, written, gone)
    if past_limits(manifest, limits):
        raise Violation("a listing past the limits")
    return manifest, _new_contents(written.values(), before), listed


def _check_entry(entry: Entry) -> None:
    try:
        check_path(entry.path)
    except InvalidManifest as error:
        raise Violation("a path outside the workspace") from error
    if entry.kind is Kind.FOLDER and entry != Entry(entry.path, Kind.FOLDER):
        raise Violation("a folder with contents")


def _as_tree(before: Manifest, written: Mapping[str, Entry], gone: set[str]) -> Manifest:
    """The listing must name all that differs: it implies no folder, and no removal."""
    gone = gone - written.keys()
    # Checked first, so that a few long paths cannot make a great many folders.
    parents = {path.rpartition("/")[0] for path in written} - {""}
    folders = (
        written.get(path) or (None if path in gone else before.get(path)) for path in parents
    )
    if all(folder and folder.kind is Kind.FOLDER for folder in folders):
        with suppress(InvalidManifest):
            after = before.with_changes(written.values(), gone)
            removed = {old.path for old, new in after.differences(before) if old and not new}
            if removed == gone:
                return after
    raise Violation("entries that do not form a tree")


def _new_contents(written: Iterable[Entry], before: Manifest) -> list[Entry]:
    """One entry for each content that this workspace did not hold. A hash alone proves nothing."""
    new = {(entry.sha256, entry.size): entry for entry in written if entry.kind is Kind.FILE}
    held = {(entry.sha256, entry.size) for entry in before.with_contents(sha for sha, _ in new)}
    return [entry for content, entry in new.items() if content not in held]


def receive_contents(channel: Channel, entries: list[Entry], files: FileStore) -> None:
    with files.together() if entries[1:] and isinstance(files, SavesTogether) else nullcontext():
        for entry in entries:
            if files.save(_chunks(channel, entry.size)) != entry.sha256:
                raise Violation("contents that do not match their hash")


def _chunks(channel: Channel, size: int) -> Iterator[bytes]:
    for start in range(0, size, CHUNK_BYTES):
        chunk = channel.receive(Tag.DATA)[1]
        if len(chunk) != min(CHUNK_BYTES, size - start):
            raise Violation("contents that do not match their size")
        yield chunk
