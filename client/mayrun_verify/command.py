"""The `mayrun-verify` command."""

import argparse
import hashlib
import io
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from cryptography.x509 import Certificate

from mayrun_verify import NotProven, require, runs, well_formed
from mayrun_verify.file_names import FilePattern
from mayrun_verify.notes import PublicKey, TreeHead, claimed_head, keys_in
from mayrun_verify.packs import checks as pack_checks
from mayrun_verify.packs import summary as pack_summary
from mayrun_verify.stamps import authorities_in
from mayrun_verify.summary import places_of, summary

_ZIP = b"PK"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    try:
        keys = [key for source in given.key for key in keys_in(source)]
        authorities = [each for path in given.authority for each in authorities_in(path)]
        kept = dict(each for path in given.checkpoint for each in _checkpoints_in(path))
        with given.evidence.open("rb") as file:
            is_pack = file.read(len(_ZIP)) == _ZIP
    except OSError as error:
        parser.error(f"{error.filename} cannot be read: {error.strerror}.")
    except NotProven as error:
        parser.error(str(error))
    if not is_pack and (given.checkpoint or given.name or given.report):
        parser.error("--checkpoint, --name and --report are for a pack, which is a ZIP file.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if is_pack:
            lines = list(_of_a_pack(given, keys, kept, authorities))
        else:
            lines = list(_of_a_receipt(given, keys, authorities))
    except OSError as error:
        parser.error(f"{error.filename} cannot be used: {error.strerror}.")
    except NotProven as error:
        print(_printable(f"NOT VERIFIED. {error}"), file=sys.stderr)
        return 1
    try:
        print("\n".join(map(_printable, lines)), flush=True)
    except BrokenPipeError:
        # A reader such as `head` has had enough. Python would flush the rest again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mayrun-verify",
        description="Check a Mayrun receipt or pack offline. Exits 0 if it verifies, and 1 if not.",
        epilog="Each option but --report may be repeated.",
    )
    parser.add_argument("evidence", type=Path, metavar="EVIDENCE", help="a receipt, or a pack")
    parser.add_argument(
        "--key",
        action="append",
        required=True,
        metavar="PUBLIC_KEY",
        help="the console's public key, from its Integrity page, or a file of keys",
    )
    for name, metavar, words in (
        ("--file", "FILE", "also check that it lists this very file"),
        ("--authority", "FILE", "check its time stamps against this root certificate"),
        (
            "--checkpoint",
            "PATH",
            "compare a pack with a checkpoint that you kept, or a folder of them",
        ),
    ):
        parser.add_argument(
            name, action="append", default=[], type=Path, metavar=metavar, help=words
        )
    parser.add_argument(
        "--name",
        action="append",
        default=[],
        help="list a pack's requests that had a file of this name, such as upi.csv or 'upi*'",
    )
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help="write a pack's report to this new HTML file, from what was checked",
    )
    return parser


def _of_a_receipt(
    given: argparse.Namespace, keys: Sequence[PublicKey], authorities: Sequence[Certificate]
) -> Iterator[str]:
    receipt = runs.verified(given.evidence.read_bytes(), keys, authorities)
    yield from summary(receipt)
    for path in given.file:
        places = list(places_of(receipt, _hash_of(path)))
        require(places, f"The receipt is sound, but lists no file with the content of {path}.")
        yield ""
        yield from (f"{path} is in the receipt {place}." for place in places)


def _of_a_pack(
    given: argparse.Namespace,
    keys: Sequence[PublicKey],
    kept: dict[str, TreeHead],
    authorities: Sequence[Certificate],
) -> Iterator[str]:
    with pack_checks.verified(given.evidence, keys, kept, authorities) as pack, well_formed("pack"):
        lines = list(pack_summary.summary(pack))
        yield from lines
        for path in given.file:
            pattern, label = FilePattern(f"sha256:{_hash_of(path)}"), f"the content of {path}"
            found, is_there = pack_summary.requests_with(pack, pattern, label)
            require(is_there, f"The pack is sound, but lists no file with {label}.")
            yield from ("", *found)
        for name in given.name:
            yield from ("", *pack_summary.requests_with(pack, FilePattern(name), name)[0])
        if given.report:
            with given.report.open("x", encoding="utf-8") as report:
                report.writelines(pack_summary.report_of(pack, lines))
            yield f"Wrote {given.report}."


def _checkpoints_in(path: Path) -> Iterator[tuple[str, TreeHead]]:
    files = sorted(path.glob("*.checkpoint")) if path.is_dir() else [path]
    require(files, f"{path} holds no .checkpoint file.")
    for file in files:
        try:
            yield str(file), claimed_head(file.read_text(encoding="utf-8-sig"))
        except (NotProven, UnicodeDecodeError):
            raise NotProven(f"{file} is not a checkpoint.") from None


def _hash_of(path: Path) -> str:
    with path.open("rb") as held:
        return hashlib.file_digest(held, "sha256").hexdigest()


def _printable(line: str) -> str:
    """An agent chose some of these words, and must not get to move the cursor or add a line."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
