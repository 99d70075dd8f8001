import io
import tarfile

import pytest

from approvals.errors import Invalid, TooLarge
from approvals.files import archives
from approvals.files.store import TeamFiles
from sandbox.profiles import MIB, Limits


@pytest.fixture
def files(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    return TeamFiles(1)


def archive_of(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content, *kind in members:
            header = tarfile.TarInfo(name)
            header.size, header.type = len(content), kind[0] if kind else tarfile.REGTYPE
            tar.addfile(header, io.BytesIO(content))
    return io.BytesIO(packed.getvalue())


def test_files_come_back_out_byte_for_byte(files):
    contents = {
        "a.csv": b"\xef\xbb\xbfx;y\r\n",
        "データ/" + "long" * 50: bytes(range(256)),
        "e": b"",
    }

    manifest = archives.store(archive_of(*contents.items()), files, Limits()).manifest
    packed = io.BytesIO(b"".join(archives.pack(manifest.files, files)))

    with tarfile.open(fileobj=packed) as tar:
        assert {member.name: tar.extractfile(member).read() for member in tar} == contents


@pytest.mark.parametrize(
    "members",
    [
        [("../up", b"")],
        [("/etc/passwd", b"")],
        [("link", b"", tarfile.SYMTYPE)],
        [("pipe", b"", tarfile.FIFOTYPE)],
        [("x" * 10_000, b"")],
        [("a", b"1"), ("a", b"2")],
        [("a", b"1"), ("a/b", b"2")],
    ],
)
def test_anything_but_plain_files_inside_the_workspace_is_refused(files, members):
    with pytest.raises(Invalid):
        archives.store(archive_of(*members), files, Limits())


@pytest.mark.parametrize(
    ("members", "limit"),
    [
        ([("a", bytes(MIB + 1))], "1 MiB"),
        ([(name, bytes(MIB)) for name in "abc"], "2 MiB"),
        ([(name, b"") for name in "abcd"], "3 files"),
        ([("a/b/c/d/file", b"")], "3 files or folders"),
    ],
)
def test_a_refusal_names_the_limit(files, members, limit):
    with pytest.raises(TooLarge, match=limit):
        archives.store(archive_of(*members), files, Limits(file_mib=1, workspace_mib=2, files=3))


def test_an_archive_that_was_cut_short_is_refused(files):
    cut = archive_of(("a", bytes(5000))).getvalue()[:2000]

    with pytest.raises(Invalid, match="not a whole"):
        archives.store(io.BytesIO(cut), files, Limits())
