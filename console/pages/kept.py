"""Reads what an auditor kept and gives for a verification: checkpoints, stamps and keys."""

from contextlib import suppress

from cryptography.hazmat.primitives.serialization import Encoding
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest

from approvals import limits
from approvals.actions.checkpoints import STAMP_SUFFIX
from approvals.actions.verifications import Kept
from approvals.errors import Invalid
from console.visible import visible
from mayrun_verify import NotProven
from mayrun_verify.notes import PublicKey, to_base64
from mayrun_verify.stamps import certificates_in


def kept_in(http: HttpRequest) -> Kept:
    notes: dict[str, str] = {}
    stamps: dict[str, str] = {}
    for file in http.FILES.getlist("checkpoints"):
        name, content = _read(file)
        label = f"The checkpoint {name.removesuffix(STAMP_SUFFIX)}"
        if name.endswith(STAMP_SUFFIX):
            if stamps.setdefault(label, to_base64(content)) != to_base64(content):
                raise Invalid(f"Two different time stamps are named {name}. Rename one pair.")
        elif b"\0" in content:
            raise Invalid(f"{name} is not a checkpoint, which is a text file of a few lines.")
        else:
            # Files from two folders can have one name.
            label += f" ({len(notes) + 1})" * (label in notes)
            notes[label] = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    roots = [each for file in http.FILES.getlist("authority") for each in _certificates(file)]
    if alone := sorted(stamps.keys() - notes.keys()):
        raise Invalid(f"{alone[0]} is missing. Give it together with its time stamp.")
    if stamps and not roots:
        raise Invalid("To have time stamps checked, give their authority's root certificate too.")
    return Kept(notes, _keys(http.POST.get("trusted", "")), stamps, roots)


def _read(file: UploadedFile) -> tuple[str, bytes]:
    name, content = visible(str(file.name)), file.read(limits.KEPT_FILE_BYTES + 1)
    if len(content) > limits.KEPT_FILE_BYTES:
        raise Invalid(
            f"{name} is over {limits.KEPT_FILE_BYTES // 1024} KiB, "
            "so it is no checkpoint, time stamp or root certificate."
        )
    return name, content


def _certificates(file: UploadedFile) -> list[str]:
    name, content = _read(file)
    try:
        return [each.public_bytes(Encoding.PEM).decode() for each in certificates_in(content, name)]
    except NotProven as error:
        raise Invalid(str(error)) from None


def _keys(typed: str) -> list[str]:
    """Unlike the command, it never takes a word for the path of a file."""
    if len(words := typed.split()) > limits.KEPT_KEYS:
        raise Invalid(f"Give {limits.KEPT_KEYS} keys at most.")
    # PostgreSQL cannot store a NUL, which a key's name could hold.
    if "\0" not in typed:
        with suppress(NotProven):
            return [str(PublicKey.parse(word)) for word in words]
    raise Invalid("That is not a public key. Paste the whole line that you saved.")
