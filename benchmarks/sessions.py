"""How often whole sessions of real models would ask a person. The code is judged, and never run.

    python -m benchmarks.sessions FOLDER [--list]

FOLDER holds sessions in the form of the DA-Code benchmark: a `result.json` for each, at any depth.
The image is the default profile's, so Docker must have it.
"""

import argparse
import hashlib
import json
import posixpath
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from approvals.policy.findings import Missing, Surroundings, Workspace
from approvals.policy.patterns import paths_typed_in
from approvals.policy.rules import PRESETS, Judgement, Verdict, parse_policy
from sandbox.backends.base import Backends
from sandbox.backends.base import Owner as SandboxOwner
from sandbox.blocks import Block, Language
from sandbox.manifest import Entry, Manifest, Owner
from sandbox.profiles import Profile

STANDARD = parse_policy(PRESETS["standard"])
_FILE = re.compile(r"[\w./-]*\w\.[A-Za-z]\w{1,6}\b")
_LONG_LISTING = re.compile(r"(?m)^-[\w-]{9}\S* +(?:\S+ +){7}(.+)$")
_SAVED_AS = re.compile(r"""Python\(file_?path=["'](.+?)["']""")
_SAVES = re.compile(r"""\.to_\w+\(|dump\(|\.save\w*\(|, *["']wb?["']""")
_SAYS_OUTPUT = re.compile(
    r"(?i)\b(?:sav|writ|fill|output|stor|record|export|enter|input|submit|populat|put|place|insert"
    r"|complet|updat|document)\w*\b(?:(?!\.\s).)*"
)


@dataclass(frozen=True)
class Session:
    name: str
    blocks: list[Block]
    uploads: set[str]
    # What the session left behind. Each counts as there once a block has named it.
    made: set[str]
    # The files that the task names after a word such as "save", in its sentence, except samples.
    outputs: set[str]


def read_session(file: Path) -> Session:
    record = json.loads(file.read_text())
    name, steps = file.parent.parent.name, record["trajectory"]
    made, changed = (
        {path.partition(f"/{name}/")[2] for path in record["result_files"][key]}
        for key in ("added_files", "changed_files")
    )
    blocks = [block for step in steps if (block := _block_of(step))]
    # The files themselves were not published. A listing shows them, and else the code reads them.
    seen = {
        path
        for step, following in pairwise(steps)
        if re.fullmatch(r"ls( -\w+)?( /workspace/?| \.)?", str(step.get("code")))
        for text in [str(following["observation"])]
        for path in _LONG_LISTING.findall(text) or _FILE.findall(text)
    }
    first_lines: dict[str, str] = {}
    for block in blocks:
        for line in block.code.split("\n"):
            for path in _files_named(replace(block, code=line)):
                first_lines.setdefault(path, line)
    typed = {p for p, line in first_lines.items() if p in record["Task"] or not _SAVES.search(line)}
    scripts = {block.filename for block in blocks}
    uploads = (seen or typed) - made - scripts | changed
    said = _FILE.findall(" ".join(_SAYS_OUTPUT.findall(record["Task"])))
    outputs = {_relative(path) for path in said if "sample" not in path}
    return Session(name, blocks, uploads - {""}, made - {""}, outputs)


def _block_of(step: dict[str, object]) -> Block | None:
    action, code = str(step["action"]), str(step.get("code") or "")
    if action.startswith("Bash"):
        return Block(Language.SHELL, code)
    if saved := _SAVED_AS.match(action):
        return Block(Language.PYTHON, f"# filename: {_relative(saved[1])}\n{code}")
    return None


def _relative(path: str) -> str:
    return posixpath.normpath(path).removeprefix("/workspace/")


def _files_named(block: Block) -> set[str]:
    is_shell = block.language is Language.SHELL
    words = paths_typed_in(block.code) if is_shell else re.findall(r"""['"](.+?)['"]""", block.code)
    paths = {_relative(word) for word in words if _FILE.fullmatch(word)}
    return {path for path in paths if not path.startswith(("/", ".."))}


def replay(
    session: Session, surroundings: Surroundings, *, has_writable: bool
) -> Iterator[tuple[Block, Judgement]]:
    writable = session.outputs if has_writable else set()
    owners = {path: Owner.WRITABLE if path in writable else Owner.USER for path in session.uploads}
    contents = {path: path.encode() for path in session.uploads | session.made}
    for block in session.blocks:
        entries = [
            Entry(path, size=len(data), sha256=hashlib.sha256(data).hexdigest(), owner=owner)
            for path, owner in owners.items()
            for data in [contents[path]]
        ]
        inputs = frozenset(path for path, owner in owners.items() if owner is Owner.USER)
        workspace = Workspace(Manifest.of(entries), inputs, lambda entry: contents[entry.path])
        yield block, STANDARD.judge([block], workspace, None, surroundings)
        for path in _files_named(block) & session.made:
            owners.setdefault(path, Owner.SESSION)
        if block.filename and not block.filename.startswith(("/", "..")):
            owners.setdefault(block.filename, Owner.SESSION)
            contents[block.filename] = block.code.encode()


def default_image() -> Surroundings:
    backends, profile = Backends(SandboxOwner("benchmark", str(uuid.uuid4()))), Profile()
    backend = backends.of(profile)
    image = backend.image(profile)
    inventory = backend.inventory(profile, image.id)
    backends.wait_for_removals()
    return replace(Surroundings(), packages=image.packages, inventory=inventory)


def report(
    sessions: list[Session], around: Surroundings, *, has_writable: bool, lists: bool
) -> None:
    counts, lacking = Counter[str](), Counter[str]()
    for session in sessions:
        for block, judgement in replay(session, around, has_writable=has_writable):
            modules = {lack.name for lack in judgement.lacks if lack.kind is Missing.MODULE}
            lacking.update(modules)
            counts.update(
                blocks=1,
                asked=judgement.verdict is Verdict.REVIEW,
                dead_ends=bool(judgement.dead_end),
                invalid=bool(judgement.syntax_error),
                lacking=bool(modules),
            )
            if lists and (judgement.verdict is Verdict.REVIEW or judgement.dead_end):
                print(f"{session.name}: {judgement.dead_end[:80] or 'asks a person'}")
                for finding in judgement.findings[:3]:
                    line = block.code.split("\n")[finding.line - 1].strip()
                    print(f"    {finding.message}  | {line[:110]}")
    print("With the task's outputs writable" if has_writable else "With nothing writable")
    total = counts["blocks"]
    for key, words in {
        "asked": "ask a person",
        "dead_ends": "go back, since they can only fail",
        "invalid": "go back with a syntax error",
        "lacking": "import what the image lacks",
    }.items():
        print(f"  {counts[key]:5,} of {total:,}  {counts[key] / total:5.1%}  {words}")
    for name, blocks in lacking.most_common(10):
        print(f"      {blocks:5,} import {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--list", action="store_true", help="print each block that does not run")
    options = parser.parse_args()
    sessions = list(map(read_session, sorted(options.folder.rglob("result.json"))))
    if not any(session.blocks for session in sessions):
        parser.error(f"{options.folder} has no `result.json` with code in it.")
    around = default_image()
    print(f"{len(sessions):,} sessions, under the standard policy")
    report(sessions, around, has_writable=True, lists=options.list)
    report(sessions, around, has_writable=False, lists=False)


if __name__ == "__main__":
    main()
