"""Even a console that lies must not get the client to write outside work_dir."""

import io
import tarfile

import pytest

from mayrun._reports import Change
from mayrun._workspace import Workspace


def bring_back(folder, path):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.addfile(tarfile.TarInfo(path), io.BytesIO())
    change = Change(change="new", path=path, kind="file", executable=False, size=0, sha256="")
    return Workspace([], folder).bring_back([change], io.BytesIO(packed.getvalue()))


@pytest.mark.parametrize(
    "path",
    ["../escaped", "{outside}/escaped", "link/escaped", "dangling", "loop", ".git/hooks/escaped"],
)
def test_nothing_is_written_through_a_link_or_outside(tmp_path, path):
    work, outside = tmp_path / "work", tmp_path / "outside"
    work.mkdir()
    outside.mkdir()
    (work / "link").symlink_to(outside)
    (work / "loop").symlink_to(work / "loop")
    (work / "dangling").symlink_to(outside / "escaped")

    (note,) = bring_back(work, path.format(outside=outside))

    assert "was left as it is" in note
    assert not list(tmp_path.rglob("escaped"))


def test_a_link_in_work_dir_does_not_send_what_it_points_to(tmp_path):
    (tmp_path / "secret").write_text("key")
    work = tmp_path / "work"
    work.mkdir()
    (work / "link").symlink_to(tmp_path / "secret")
    (work / "data.csv").write_text("1")

    assert list(Workspace([], work).sources()) == ["data.csv"]


def test_credentials_go_up_only_when_named(tmp_path):
    (tmp_path / ".git").mkdir()
    for name in (".env", ".env.local", ".git/config", ".hidden"):
        (tmp_path / name).touch()

    assert list(Workspace([], tmp_path).sources()) == [".hidden"]
    assert ".env" in Workspace([tmp_path / ".env"], tmp_path).sources()
